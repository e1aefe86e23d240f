"""What the tests of the converters give them."""

import numpy as np

from tests.support import cases, harness

CASES = {x: cases.small(x) for x in ("paste_masks", "paste_masks-values")}
CASES["paste_masks-torchvision"] = cases.get("paste_masks", "small2")
OWN_NODES = {}
NOT_IN_OPENVINO = ()
ONNX_TWINS = CASES


def known_shape(name, x):
    return [None, *x.shape[1:]]


def odd_inputs(case, finite_maps=False):
    """Yields cases, each with its output: NaN in a mask and in a box; and no masks."""
    masks, boxes = (np.copy(x) for x in case.arrays.values())
    masks[:, 0, 0] = 5 if finite_maps else np.nan
    expected = harness.output_of(case.replace(masks=masks))
    boxes[1, 2], expected[1] = np.nan, np.nan if case.options["threshold"] is None else False
    yield case.replace(masks=masks, boxes=boxes), expected
    yield case.replace(masks=masks[:0], boxes=boxes[:0]), case.output[:0]
