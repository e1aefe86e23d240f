"""Compares rotated boxes with each other."""

import math
import numbers
from typing import Any

import tensorflow as tf

from tf_roiops._core import arguments, rounding, tensors
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.specs import Attributes
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.vectorizing import CannotFold, Loop
from tf_roiops._overlap import twins


def _fold(loop: Loop) -> Any:
    """The turns of a loop are one more leading axis."""
    if loop.varies("score_threshold"):
        raise CannotFold("score_threshold differs between turns")
    return loop.run(
        {x: loop.shared(x) if x == "score_threshold" else loop.stacked(x) for x in loop.items}
    )


_IOU = NativeOp("RoiopsRotatedIou", twins.rotated_iou, layer="RotatedIoU", fold=_fold)
_NMS = NativeOp(
    "RoiopsRotatedNms", twins.rotated_nms, layer="RotatedNMS", fold=_fold, ranks="scores"
)


def rotated_iou(
    boxes1: TensorLike,
    boxes2: TensorLike,
    *,
    pairwise: bool = True,
    mode: str = "iou",
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> tf.Tensor:
    """Gives the intersection over union of rotated boxes, with gradients for both sets.

    A box without a positive width and height overlaps nothing, so rows of zeros can pad a batch.
    A box that is not finite gives NaN in its own pairs.

    >>> rotated_iou([[0, 0, 4, 2, 0]], [[0, 0, 2, 4, 90], [0, 0, 2, 2, 0]], angle_unit="degrees")
    <tf.Tensor: shape=(1, 2), dtype=float32, numpy=array([[1. , 0.5]], dtype=float32)>

    Args:
        boxes1: `[..., N, 5]` as (cx, cy, w, h, angle).
        boxes2: `[..., M, 5]`, with the same leading axes.
        pairwise: Whether to compare every pair. If not, N equals M, and each box is compared with
            the one in its own row, as for a loss.
        mode: "iou" divides the intersection by the union, and "iof" by the first box's area.
        clockwise: Whether a positive angle turns a box clockwise, in an image whose y points down.
        angle_unit: "radians" or "degrees".
        name: A name for the op.

    Returns:
        `[..., N, M]`, or `[..., N]` without `pairwise`, from 0 to 1. It is float64 if either set
        is, and otherwise float32.
    """
    attributes = {
        "pairwise": arguments.flag("pairwise", pairwise),
        "mode": arguments.choice("mode", mode, ("iou", "iof")),
        **_angles(clockwise, angle_unit),
    }
    with _IOU.reading_arguments():
        inputs = _in_one_precision(boxes1=boxes1, boxes2=boxes2)
    return _IOU(inputs, attributes, name)


def rotated_nms(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    *,
    iou_threshold: float = 0.5,
    score_threshold: TensorLike | None = None,
    classes: TensorLike | None = None,
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> tf.Tensor:
    """Takes rotated boxes best first, and drops each that overlaps one already kept.

    Equal scores keep their order. A box whose score is NaN is left out.

    >>> boxes = [[0, 0, 4, 2, 0.0], [0, 0, 4, 2, 0.1], [0, 0, 4, 2, 1.5]]
    >>> rotated_nms(boxes, [0.8, 0.9, 0.7], 3).numpy().tolist()
    [1, 2, -1]

    Args:
        boxes: `[N, 5]` or `[batch, N, 5]`, as (cx, cy, w, h, angle).
        scores: `[N]` or `[batch, N]`.
        max_output_size: The most boxes to keep for each image, as a Python integer.
        iou_threshold: From 0 to 1. A box is dropped if its IoU with a kept one is above this.
        score_threshold: A number or a scalar tensor. Only scores above it count.
        classes: Integers shaped as `scores`. Only boxes of one class then suppress each other.
        clockwise: Whether a positive angle turns a box clockwise, in an image whose y points down.
        angle_unit: "radians" or "degrees".
        name: A name for the op.

    Returns:
        The int32 indices of the kept boxes, `[max_output_size]` or `[batch, max_output_size]`, best
        first and padded with -1.
    """
    attributes = {
        "max_output_size": arguments.integer("max_output_size", max_output_size),
        "iou_threshold": arguments.number("iou_threshold", iou_threshold),
        **_angles(clockwise, angle_unit),
    }
    with _NMS.reading_arguments():
        given_scores = tensors.real_tensor("scores", scores, _hint(boxes))
        inputs = _in_one_precision(boxes=boxes, scores=given_scores)
        inputs["classes"] = tensors.indices("classes", classes)
        thresholds = _score_threshold(score_threshold, given_scores)
    inputs["score_threshold"] = [tensors.cast(x, inputs["scores"].dtype) for x in thresholds]
    wanted = attributes["max_output_size"]
    if (room := _rounded_up(wanted)) == wanted or not tf.executing_eagerly():
        return _NMS(inputs, attributes, name)
    # A server may ask for another size with every image, and few sizes keep few kernels.
    kept = _NMS(inputs, attributes | {"max_output_size": room}, name)
    return tf.raw_ops.Slice(
        input=kept, begin=[0] * kept.ndim, size=[-1] * (kept.ndim - 1) + [wanted]
    )


def _rounded_up(size: int) -> int:
    """Adds under a quarter. Sizes that the op may refuse stay as they are, for its message."""
    step = 1 << max(size.bit_length() - 3, 0)
    return -(-size // step) * step if 0 < size < 2**20 else size


def _angles(clockwise: bool, angle_unit: str) -> Attributes:
    return {
        "clockwise": arguments.flag("clockwise", clockwise),
        "angle_unit": arguments.choice("angle_unit", angle_unit, ("radians", "degrees")),
    }


def _hint(*values: TensorLike) -> tf.DType:
    """Returns the precision for arrays, and for Python's numbers beside them."""
    wide = any(getattr(x, "dtype", None) in ("float64", tf.float64) for x in values)
    return tf.float64 if wide else tf.float32


def _in_one_precision(**values: TensorLike) -> dict[str, Any]:
    dtype = _hint(*values.values())
    given = {name: tensors.real_tensor(name, x, dtype) for name, x in values.items()}
    for name, tensor in given.items():
        if name != "scores":
            rounding.refuse(name, tensor)
    return {name: tensors.cast(x, dtype) for name, x in given.items()}


def _score_threshold(value: TensorLike | None, scores: tf.Tensor) -> list[tf.Tensor]:
    """A number is rounded as in `scores > value`, so that a score of 0.3 is not above 0.3."""
    if value is None:
        return []
    if isinstance(value, numbers.Real):
        value = float(value)
        if math.isnan(value):
            raise ValueError("score_threshold must not be NaN. For no threshold, give None.")
    dtype = scores.dtype if scores.dtype.is_floating else tf.float32
    return [tensors.real_tensor("score_threshold", value, dtype)]
