"""What the tests of the converters give them."""

import numpy as np

from tests.support import cases, harness

CASES = {x: cases.small(x) for x in ("rotated_iou", "rotated_nms", "nms", "select_detections")}
CASES["select_detections-rotated"] = cases.get("select_detections", "small4")
CASES["rotated_nms-one_image"] = cases.get("rotated_nms", "small1").replace(score_threshold=None)

_NMS, _SELECT = CASES["nms"].replace(classes=None), CASES["select_detections"]
_EACH_CLASS = _SELECT.arrays["boxes"][:, :, None] + np.float32([[0], [1], [-2]])
_UPRIGHT = {
    "nms": _NMS,
    "nms-one_image": cases.get("nms", "small1").replace(classes=None, score_threshold=None),
    "nms-classes": _NMS.replace(classes=np.int32(_NMS.arrays["scores"] * 8) % 2),
    "nms-any_overlap": _NMS.replace(iou_threshold=0.0),
    "select_detections": _SELECT,
    "select_detections-threshold": _SELECT.replace(score_threshold=np.array(0.75, "f")),
    "select_detections-agnostic": _SELECT.replace(class_agnostic=True),
    "select_detections-each_class": _SELECT.replace(boxes=_EACH_CLASS),
}
# A second node merges the classes.
_MERGED = {"nms-classes", *(x for x in _UPRIGHT if x.startswith("select") and "agnostic" not in x)}
OWN_NODES = {x: (case, "NonMaxSuppression", 1 + (x in _MERGED)) for x, case in _UPRIGHT.items()}
NOT_IN_OPENVINO = ()
ONNX_TWINS = {name: case for name, case in CASES.items() if name not in OWN_NODES}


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
