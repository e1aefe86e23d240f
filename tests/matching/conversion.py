"""What the tests of the converters give them."""

import numpy as np

from tests.support import cases, harness

CASES = {x: cases.small(x) for x in ("linear_assignment", "match_boxes")}
CASES["linear_assignment-forbidden"] = cases.get("linear_assignment", "small3")
CASES["linear_assignment-gated"] = cases.get("linear_assignment", "small1")
OWN_NODES = {}
ONNX_TWINS = CASES
# Their twins use float64, which only export_litert knows how to avoid.
IN_FLOAT64 = [name for name, case in CASES.items() if case.op == "linear_assignment"]


def known_shape(name, x):
    return [*[None] * (x.ndim - 1), 4] if name in ("anchors", "targets") else [None] * x.ndim


def odd_inputs(case, finite_maps=False):
    """Yields cases with ties, with huge or bad values, and with no targets, with native outputs."""
    if case.op == "match_boxes":
        anchors, targets = np.copy(case.arrays["anchors"]), case.arrays["targets"]
        anchors.flat[[3, 12]] = np.nan, np.inf
        odd = [case.replace(anchors=anchors), case.replace(targets=targets[:, :0])]
    else:
        costs = case.arrays["costs"]
        huge = np.where(np.arange(costs.shape[-1]) < 3, np.float32(1e9), costs)
        odd = [case.replace(costs=x) for x in (np.round(costs), huge)]
        if case.arrays["row_counts"] is case.arrays["column_counts"] is None:
            odd.append(case.replace(costs=costs[..., :0]))
    for each in odd:
        yield each, harness.output_of(each)
