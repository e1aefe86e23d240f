"""Compares rotated boxes with each other."""

import tensorflow as tf

from tf_roiops._core import arguments, padding, tensors
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.tensors import TensorLike
from tf_roiops._overlap.call import counts_of_both, fold
from tf_roiops._overlap.twins import overlaps

_IOU = NativeOp("RoiopsRotatedIou", overlaps.rotated_iou, layer="RotatedIoU", fold=fold)


def rotated_iou(
    boxes1: TensorLike,
    boxes2: TensorLike,
    *,
    pairwise: bool = True,
    mode: str = "iou",
    boxes_per_image: TensorLike | None = None,
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> tf.Tensor:
    """Gives the intersection over union of rotated boxes, with gradients for both sets.

    A box without a positive width and height overlaps nothing, and nor does padding. A box that is
    not finite gives NaN in its own pairs.

    Args:
        boxes1: `[..., N, 5]` as (cx, cy, w, h, angle).
        boxes2: `[..., M, 5]`. The leading axes of the two broadcast, so `[N, 5]` anchors can meet
            `[batch, M, 5]` true boxes.
        pairwise: Whether to compare every pair. If not, N equals M, and each box is compared with
            the one in its own row, as for a loss.
        mode: "iou" divides the intersection by the union, and "iof" by the first box's area.
        boxes_per_image: How many of each image's `boxes2` are real. If `boxes1` is padded, give a
            pair of such tensors, for `boxes1` and `boxes2`. Either may be None.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        name: A name for the op.

    Returns:
        `[..., N, M]`, or `[..., N]` without `pairwise`, from 0 to 1. It is float64 if either set
        is, and otherwise float32.

    Examples:
        >>> others = [[0, 0, 2, 4, 90], [0, 0, 2, 2, 0]]
        >>> rotated_iou([[0, 0, 4, 2, 0]], others, angle_unit="degrees").numpy().tolist()
        [[1.0, 0.5]]
    """
    attributes = {
        "pairwise": arguments.flag("pairwise", pairwise),
        "mode": arguments.choice("mode", mode, ("iou", "iof")),
        **arguments.angles(clockwise, angle_unit),
    }
    with _IOU.reading_arguments():
        first, second = tensors.in_one_precision(boxes1=boxes1, boxes2=boxes2).values()
        counts = counts_of_both(boxes_per_image, second)
        first = padding.zeroed(first, counts[0], "boxes1")
        second = padding.zeroed(second, counts[1], "boxes2")
    # The name shows in TensorFlow's message, if sizes that were unknown turn out not to fit.
    with tf.name_scope("broadcast_boxes1_and_boxes2"):
        inputs = {"boxes1": _broadcast(first, second), "boxes2": _broadcast(second, first)}
    return _IOU(inputs, attributes, name)


def _broadcast(own: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """Repeats `own` along the leading axes that only `other` has in full."""
    leading = own.shape[:-2], other.shape[:-2]
    if leading[1].rank is None:
        return own + _zeros_along_leading_axes(other)
    if leading[0].rank is not None:
        pairs = list(zip(*(x.as_list()[::-1] for x in leading), strict=False))
        if any(len({mine, theirs} - {1, None}) > 1 for mine, theirs in pairs):
            raise ValueError(
                "The leading axes of boxes1 and boxes2 must be equal or 1, so that they broadcast, "
                f"got shapes {own.shape} and {other.shape}."
            )
        has_all = leading[0].rank >= leading[1].rank
        if has_all and all(theirs == 1 or mine not in (1, None) for mine, theirs in pairs):
            return own
    # A single row has no axis for its boxes, and is left for the op to refuse.
    return own if own.shape.rank in (0, 1) else own + _zeros_along_leading_axes(other)


def _zeros_along_leading_axes(boxes: tf.Tensor) -> tf.Tensor:
    # Every converter can add, but not all can broadcast to a shape that they learn as they run.
    leading = boxes.shape[:-2].as_list() if boxes.shape[:-2].is_fully_defined() else None
    shape = (
        [*leading, 1, 1] if leading is not None else tf.concat([tf.shape(boxes)[:-2], [1, 1]], 0)
    )
    return tf.zeros(shape, boxes.dtype)
