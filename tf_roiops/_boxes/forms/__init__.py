"""The box ops in stock TensorFlow ops, and in ONNX's."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tf_roiops._boxes.forms import onnx, twins
from tf_roiops._core.specs import Attributes, Inputs
from tf_roiops._tensorflow.forms import Choosing, Forms


def _with_scaled_boxes(
    call: Callable[..., Any], inputs: Inputs, attributes: Attributes, columns: int
) -> Any:
    boxes, scale = inputs["boxes"], attributes.get("spatial_scale", 0)
    rounds_first = "offsets" in inputs or attributes.get("convention") == "mxnet"
    indices = (boxes.shape[-1:].num_elements() or 0) - columns
    # Leaves the call alone if the op rounds boxes before it scales them, or if it may refuse the
    # boxes' shape or the scale, so that its error shows what the caller gave.
    if rounds_first or indices not in (0, 1) or not 2**-20 < scale < 2**20:
        return call(inputs, attributes)
    factors = [1.0] * indices + [float(np.float32(scale))] * 4 + [1.0] * (columns - 4)
    return call(inputs | {"boxes": boxes * factors}, attributes | {"spatial_scale": 1.0})


def _forms(twin: Callable[..., Any], columns: int = 4, **more: Any) -> Forms:
    restate = functools.partial(_with_scaled_boxes, columns=columns)
    # A box decides its level, its number of samples or its pixels.
    return Forms(twin, choosing=Choosing(("boxes",)), restate=restate, **more)


FORMS = {
    "RoiopsRoiAlign": _forms(twins.roi_align, onnx=onnx.roi_align),
    "RoiopsMultilevelRoiAlign": _forms(twins.multilevel_roi_align, onnx=onnx.multilevel_roi_align),
    "RoiopsRoiAlignRotated": _forms(twins.roi_align_rotated, columns=5),
    "RoiopsMultilevelRoiAlignRotated": _forms(twins.multilevel_roi_align_rotated, columns=5),
    "RoiopsRoiPool": _forms(twins.roi_pool),
    "RoiopsPsRoiPool": _forms(twins.ps_roi_pool),
    "RoiopsPsRoiAlign": _forms(twins.ps_roi_align),
    "RoiopsDeformPsRoiPool": _forms(twins.deform_ps_roi_pool),
}
