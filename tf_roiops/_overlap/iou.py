"""Compares rotated boxes with each other."""

from tf_roiops._core import arguments, padding
from tf_roiops._core.batches import all_but
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.shapes import shape_of
from tf_roiops._core.stock import Array, TensorLike, stock_for
from tf_roiops._core.vectorizing import as_leading_axis
from tf_roiops._overlap.counts import counts_of_both

_IOU = NativeOp(
    "RoiopsRotatedIou",
    layer="RotatedIoU",
    vectorize=as_leading_axis,
    batched=all_but(if_rank=("boxes1", 3)),
)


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
) -> Array:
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
    read = _IOU.reader(boxes1, boxes2, boxes_per_image)
    first, second = read.in_one_precision(boxes1=boxes1, boxes2=boxes2).values()
    counts = counts_of_both(boxes_per_image, second)
    first = padding.zeroed(read, first, counts[0], "boxes1")
    second = padding.zeroed(read, second, counts[1], "boxes2")
    # The name shows in TensorFlow's message, if sizes that were unknown turn out not to fit.
    with read.stock.name_scope("broadcast_boxes1_and_boxes2"):
        inputs = {"boxes1": _broadcast(first, second), "boxes2": _broadcast(second, first)}
    return _IOU(inputs, attributes, name)


def _broadcast(own: Array, other: Array) -> Array:
    """Repeats `own` along the leading axes that only `other` has in full."""
    mine, theirs = shape_of(own)[:-2], shape_of(other)[:-2]
    if not mine.broadcasts_with(theirs):
        raise ValueError(
            "The leading axes of boxes1 and boxes2 must be equal or 1, so that they broadcast, "
            f"got shapes {own.shape} and {other.shape}."
        )
    if mine.rank is not None and theirs.rank is not None and mine.rank >= theirs.rank:
        pairs = zip(mine[::-1], theirs[::-1], strict=False)
        if all(its == 1 or my not in (1, None) for my, its in pairs):
            return own
    if {shape_of(own).rank, shape_of(other).rank} & {0, 1}:  # The op will refuse that.
        return own
    # Every converter can add, but not all can broadcast to a shape that they learn as they run.
    stock = stock_for(own)
    return own + stock.sum(stock.zeros_like(other[..., :1, :1]), (-2, -1), keepdims=True)
