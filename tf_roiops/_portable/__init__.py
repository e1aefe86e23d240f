"""Every native op again in stock TensorFlow ops, for graphs that must run without the library.

Only ops that tf2onnx and the LiteRT converter take are used, and gradients are TensorFlow's own.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_roiops._portable import box_ops, convolution

_TWINS: dict[str, Callable[..., tf.Tensor]] = {
    "RoiopsRoiAlign": box_ops.roi_align,
    "RoiopsMultilevelRoiAlign": box_ops.multilevel_roi_align,
    "RoiopsRoiAlignRotated": box_ops.roi_align_rotated,
    "RoiopsRoiPool": box_ops.roi_pool,
    "RoiopsPsRoiPool": box_ops.ps_roi_pool,
    "RoiopsPsRoiAlign": box_ops.ps_roi_align,
    "RoiopsDeformPsRoiPool": box_ops.deform_ps_roi_pool,
    "RoiopsDeformConv2D": convolution.deform_conv2d,
    "RoiopsDeformIm2col": convolution.deform_im2col,
}


@tf.autograph.experimental.do_not_convert
def twin(op: str, inputs: dict[str, Any], attributes: dict[str, Any]) -> tf.Tensor:
    """Does what the native `op` does, given arguments that have passed its shape function."""
    if "boxes" in inputs and inputs["boxes"].shape.rank is None:
        return _either_layout(op, inputs, attributes)
    dtype = tf.nest.flatten(inputs["features"])[0].dtype
    widened = tf.nest.map_structure(lambda x: _widen(tf.convert_to_tensor(x)), inputs)
    output = _TWINS[op](**widened, **tf.nest.map_structure(_as_stored, attributes))
    return tf.cast(output, dtype)


def _either_layout(op: str, inputs: dict[str, Any], attributes: dict[str, Any]) -> tf.Tensor:
    """The rank of the boxes picks their layout, so an unknown one is looked at on each run."""

    def with_rank(rank: int) -> tf.Tensor:
        boxes = tf.ensure_shape(inputs["boxes"], [None] * rank)
        return twin(op, {**inputs, "boxes": boxes}, attributes)

    if inputs["box_indices"]:
        return with_rank(2)
    for per_box, trailing in (("levels", 0), ("offsets", 3)):
        if inputs.get(per_box) and inputs[per_box][0].shape.rank is not None:
            return with_rank(inputs[per_box][0].shape.rank - trailing + 1)
    return tf.cond(tf.rank(inputs["boxes"]) < 3, lambda: with_rank(2), lambda: with_rank(3))


def _widen(tensor: tf.Tensor) -> tf.Tensor:
    return tf.cast(tensor, tf.float32) if tensor.dtype in (tf.float16, tf.bfloat16) else tensor


def _as_stored(value: Any) -> Any:
    """A native op holds its scalars in float32, which shows in float64 results."""
    return float(tf.float32.as_numpy_dtype(value)) if isinstance(value, float) else value
