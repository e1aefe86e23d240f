"""Compares upright boxes with each other in stock ops, which run anywhere."""

import math
from typing import NamedTuple

from tf_roiops._core import arguments, box_formats, padding
from tf_roiops._core.reading import Reader
from tf_roiops._core.shapes import Shape, shape_of
from tf_roiops._core.stock import Array, TensorLike, stock_for
from tf_roiops._overlap.counts import counts_of_both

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
) -> Array:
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
    read = Reader(stock_for(boxes1, boxes2, boxes_per_image), "BoxIoU")
    stock, given = read.stock, read.in_one_precision(boxes1=boxes1, boxes2=boxes2)
    given = {key: box_formats.with_four_columns(key, x) for key, x in given.items()}
    _check_shapes(shape_of(given["boxes1"]), shape_of(given["boxes2"]), is_table)
    with stock.name_scope(name or "box_iou"):
        sets, are_real = [], []
        counts = counts_of_both(boxes_per_image, given["boxes2"])
        for (key, rows), own_counts, axis in zip(given.items(), counts, (-1, -2), strict=True):
            if own_counts is not None:
                is_real = padding.real_rows(read, own_counts, rows, 1, key)
                rows = padding.filled(rows, is_real)
                are_real.append(stock.expand_dims(is_real, axis) if is_table else is_real)
            columns = stock.columns(
                box_formats.unscaled_xyxy(stock.as_position(rows), box_format), 4
            )
            sets.append(
                _Boxes.of(*(stock.expand_dims(x, axis) if is_table else x for x in columns))
            )
        overlap = _overlap(sets[0], sets[1], mode)
        return math.prod((stock.cast(x, overlap.dtype.name) for x in are_real), start=overlap)


def _check_shapes(first: Shape, second: Shape, is_table: bool) -> None:
    axes = -2 if is_table else -1
    is_short = any(x.rank is not None and x.rank < -axes for x in (first, second))
    if is_short or not first[:axes].broadcasts_with(second[:axes]):
        wanted = "[..., N, 4] and [..., M, 4]" if is_table else "[..., N, 4], as pairwise is false"
        raise ValueError(
            f"boxes1 and boxes2 must have shapes {wanted}, with leading axes that broadcast, got "
            f"{first} and {second}."
        )


class _Boxes(NamedTuple):
    """Each is a pair, for x and y. An inverted box has no length."""

    starts: list[Array]
    ends: list[Array]
    sides: list[Array]

    @classmethod
    def of(cls, left: Array, top: Array, right: Array, bottom: Array) -> "_Boxes":
        stock = stock_for(left)
        ends = [stock.maximum(right, left), stock.maximum(bottom, top)]
        return cls([left, top], ends, [ends[0] - left, ends[1] - top])

    def slant(self) -> Array:
        stock, (width, height) = stock_for(*self.sides), self.sides
        return stock.atan2(
            width, height + stock.cast(stock.equal(width + height, 0), width.dtype.name)
        )


def _overlap(one: _Boxes, other: _Boxes, mode: str) -> Array:
    stock = stock_for(*one.sides)
    zero = stock.cast(0, one.sides[0].dtype.name)
    lengths = [
        stock.maximum(
            zero, _lesser(one.ends[i], other.ends[i]) + _lesser(-one.starts[i], -other.starts[i])
        )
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
    slants = one.slant() - other.slant()
    misfit = 4 / math.pi**2 * slants * slants
    return diou - stock.stop_gradient(_ratio(misfit, 1 - iou + misfit)) * misfit


def _lesser(first: Array, second: Array) -> Array:
    """A tie gives its gradient to the first argument, so this gives half to each."""
    stock = stock_for(first)
    return 0.5 * stock.minimum(first, second) + 0.5 * stock.minimum(second, first)


def _ratio(above: Array, below: Array) -> Array:
    """Wherever `below` is 0 here, so is `above`."""
    stock = stock_for(below)
    return above / (below + stock.cast(stock.equal(below, 0), below.dtype.name))
