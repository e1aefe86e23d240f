"""Compares upright boxes with each other in stock ops, which run anywhere."""

import math
from typing import NamedTuple

import tensorflow as tf

from tf_roiops._core import arguments, box_formats, padding, tensors
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.twins import as_position
from tf_roiops._overlap.call import counts_of_both

_MODES = ("iou", "iof", "giou", "diou", "ciou")


def box_iou(
    boxes1: TensorLike,
    boxes2: TensorLike,
    *,
    pairwise: bool = True,
    mode: str = "iou",
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    name: str | None = None,
) -> tf.Tensor:
    """Gives the intersection over union of upright boxes, with gradients for both sets.

    Empty, inverted and identical boxes give finite values and gradients. For a loss, take 1 less
    the result. To match many anchors, `match_boxes` is far faster and needs no table.

    Args:
        boxes1: `[..., N, 4]`.
        boxes2: `[..., M, 4]`. The leading axes of the two broadcast.
        pairwise: Whether to compare every pair. If not, N equals M, and each box is compared with
            the one in its own row, as for a loss.
        mode: "iou" divides the intersection by the union, and "iof" by the first box's area.
            "giou", "diou" and "ciou" are the generalised, distance and complete IoU.
        boxes_per_image: How many of each image's `boxes2` are real. If `boxes1` is padded, give a
            pair of such tensors, for `boxes1` and `boxes2`. Padding gives 0 in every mode.
        box_format: The order of the four coordinates, as in `roi_align`. The "rel_" formats need no
            image size here.
        name: A name for the ops.

    Returns:
        `[..., N, M]`, or `[..., N]` without `pairwise`. It is float64 if either set is, and
        otherwise float32.

    Examples:
        >>> box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1], [6, 0, 8, 2]], mode="giou").numpy().tolist()
        [[0.5, -0.5]]
    """
    is_table, mode = arguments.flag("pairwise", pairwise), arguments.choice("mode", mode, _MODES)
    with tensors.reading_arguments("BoxIoU"):
        given = tensors.in_one_precision(boxes1=boxes1, boxes2=boxes2)
    given = {key: box_formats.with_four_columns(key, x) for key, x in given.items()}
    _check_shapes(given["boxes1"].shape, given["boxes2"].shape, is_table)
    with tf.name_scope(name or "box_iou"):
        sets, are_real = [], []
        counts = counts_of_both(boxes_per_image, given["boxes2"])
        for (key, rows), own_counts, axis in zip(given.items(), counts, (-1, -2), strict=True):
            if own_counts is not None:
                is_real = padding.real_rows(own_counts, rows, 1, key)
                rows = padding.filled(rows, is_real)
                are_real.append(tf.expand_dims(is_real, axis) if is_table else is_real)
            columns = tensors.columns(box_formats.unscaled_xyxy(as_position(rows), box_format), 4)
            sets.append(_Boxes.of(*(tf.expand_dims(x, axis) if is_table else x for x in columns)))
        overlap = _overlap(sets[0], sets[1], mode)
        return math.prod((tf.cast(x, overlap.dtype) for x in are_real), start=overlap)


def _check_shapes(first: tf.TensorShape, second: tf.TensorShape, is_table: bool) -> None:
    axes = -2 if is_table else -1
    try:
        tf.broadcast_static_shape(*(x.with_rank_at_least(-axes)[:axes] for x in (first, second)))
    except ValueError:
        wanted = "[..., N, 4] and [..., M, 4]" if is_table else "[..., N, 4], as pairwise is false"
        raise ValueError(
            f"boxes1 and boxes2 must have shapes {wanted}, with leading axes that broadcast, got "
            f"{first} and {second}."
        ) from None


class _Boxes(NamedTuple):
    """Each is a pair, for x and y. An inverted box has no length."""

    starts: list[tf.Tensor]
    ends: list[tf.Tensor]
    sides: list[tf.Tensor]

    @classmethod
    def of(cls, left: tf.Tensor, top: tf.Tensor, right: tf.Tensor, bottom: tf.Tensor) -> "_Boxes":
        ends = [tf.maximum(right, left), tf.maximum(bottom, top)]
        return cls([left, top], ends, [ends[0] - left, ends[1] - top])

    def slant(self) -> tf.Tensor:
        width, height = self.sides
        return tf.atan2(width, height + tf.cast(tf.equal(width + height, 0), width.dtype))


def _overlap(one: _Boxes, other: _Boxes, mode: str) -> tf.Tensor:
    lengths = [
        tf.nn.relu(_lesser(one.ends[i], other.ends[i]) + _lesser(-one.starts[i], -other.starts[i]))
        for i in range(2)
    ]
    shared, area = math.prod(lengths), math.prod(one.sides)
    union = area if mode == "iof" else area + math.prod(other.sides) - shared
    iou = _ratio(shared, union)
    if mode in ("iou", "iof"):
        return iou
    hull = [
        -_lesser(-one.ends[i], -other.ends[i]) - _lesser(one.starts[i], other.starts[i])
        for i in range(2)
    ]
    if mode == "giou":
        return iou - _ratio(math.prod(hull) - union, math.prod(hull))
    apart = [(one.starts[i] - other.starts[i]) + (one.ends[i] - other.ends[i]) for i in range(2)]
    diou = iou - _ratio(sum(x * x for x in apart) / 4, sum(x * x for x in hull))
    if mode == "diou":
        return diou
    misfit = 4 / math.pi**2 * tf.square(one.slant() - other.slant())
    return diou - tf.stop_gradient(_ratio(misfit, 1 - iou + misfit)) * misfit


def _lesser(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """A tie gives its gradient to the first argument, so this gives half to each."""
    return 0.5 * tf.minimum(first, second) + 0.5 * tf.minimum(second, first)


def _ratio(above: tf.Tensor, below: tf.Tensor) -> tf.Tensor:
    """Wherever `below` is 0 here, so is `above`."""
    return above / (below + tf.cast(tf.equal(below, 0), below.dtype))
