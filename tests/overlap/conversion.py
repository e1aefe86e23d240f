"""What the tests of the converters give them."""

import numpy as np

from tests.support import cases, harness

CASES = {x: cases.small(x) for x in ("rotated_iou", "rotated_nms", "nms", "select_detections")}
CASES["select_detections-rotated"] = cases.get("select_detections", "small4")
CASES["rotated_nms-one_image"] = cases.get("rotated_nms", "small1").replace(score_threshold=None)
OWN_NODES = {}
NOT_IN_OPENVINO = ()
ONNX_TWINS = CASES


def known_shape(name, x):
    return [*[None] * (x.ndim - 1), x.shape[-1]] if name.startswith("boxes") else [None] * x.ndim


def odd_inputs(case, finite_maps=False):
    """Yields cases with numbers that are not finite and with no boxes, with the native outputs."""
    names = [x for x in case.given(case.per_row) if x != "classes"]
    spoiled = case.replace(**{x: np.copy(case.arrays[x]) for x in names})
    for name in names:
        spoiled.arrays[name].flat[[3, 12]] = np.nan, np.inf
    yield spoiled, harness.output_of(spoiled)
    if case.op != "rotated_iou":
        axis = case.arrays["scores"].ndim - 1 - (case.op == "select_detections")
        none = {x: np.take(case.arrays[x], [], axis) for x in case.given(case.per_row)}
        yield case.replace(**none), np.full_like(case.output, -1)
