"""Faster R-CNN's deltas between anchors and boxes, in stock ops, which run anywhere."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tf_roiops._core import arguments, box_formats, rounding
from tf_roiops._core.reading import Reader, listed_if_shape
from tf_roiops._core.shapes import is_array, shape_of
from tf_roiops._core.stock import Array, TensorLike, stock_for

# A box may be up to 1000 / 16 times as large as its anchor, as in Detectron and torchvision.
_LARGEST_STRETCH = math.log(1000 / 16)


def encode_boxes(
    boxes: TensorLike,
    anchors: TensorLike,
    *,
    weights: Sequence[float] = (1, 1, 1, 1),
    box_format: str = "xyxy",
    name: str | None = None,
) -> Array:
    """Returns the deltas that move and stretch each anchor onto its box, as a regression target.

    A box or an anchor with no area gives zeros, so the padding of `take_rows` needs no care.

    Args:
        boxes: `[..., 4]`.
        anchors: `[..., 4]`. The leading axes of the two broadcast.
        weights: The factors for dx, dy, dw and dh. A second stage often has (10, 10, 5, 5).
        box_format: The order of the coordinates of both, as in `roi_align`.
        name: A name for the ops.

    Returns:
        `[..., 4]` as (dx, dy, dw, dh), whatever the `box_format`. It is float64 if an input is, and
        otherwise float32.

    Examples:
        >>> encode_boxes([5, 0, 15, 10], [0, 0, 10, 10]).numpy().tolist()
        [0.5, 0.0, 0.0, 0.0]
    """
    factors = read_weights(weights)
    read = Reader(stock_for(boxes, anchors))
    stock, given = read.stock, _rows(read.in_one_precision(boxes=boxes, anchors=anchors))
    with stock.name_scope(name or "encode_boxes"):
        (centre, size), (origin, unit) = (_centre_and_size(x, box_format) for x in given)
        # NaN is not "no area", and shows in the result.
        is_empty = ~stock.all(~((size <= 0) | (unit <= 0)), -1, keepdims=True)
        size, unit = (stock.where(is_empty, stock.cast(1, x.dtype.name), x) for x in (size, unit))
        deltas = stock.concat([(centre - origin) / unit, stock.log(size / unit)], -1)
        return stock.where(
            is_empty,
            stock.cast(0, deltas.dtype.name),
            deltas * stock.cast(factors, deltas.dtype.name),
        )


def decode_boxes(
    deltas: TensorLike,
    anchors: TensorLike,
    *,
    weights: Sequence[float] = (1, 1, 1, 1),
    clip_to: TensorLike | None = None,
    box_format: str = "xyxy",
    name: str | None = None,
) -> Array:
    """Moves and stretches anchors by predicted deltas, which undoes `encode_boxes`.

    A box becomes at most 62.5 times as wide or as high as its anchor, as in torchvision.

    Args:
        deltas: `[..., 4]` as (dx, dy, dw, dh). They may be in 16 bits.
        anchors: `[..., 4]`. The leading axes of the two broadcast.
        weights: The factors that `encode_boxes` was given.
        clip_to: The `(height, width)` to clip the boxes to, or `[batch, 2]` with a pair for each
            image. With a "rel_" format, give `(1, 1)`.
        box_format: The order of the coordinates of the anchors and the result, as in `roi_align`.
        name: A name for the ops.

    Returns:
        The boxes, `[..., 4]`. They are float64 if an input is, and otherwise float32.

    Examples:
        >>> decode_boxes([0.5, 0, 0, 0], [0, 0, 10, 10], clip_to=(9, 12)).numpy().tolist()
        [5.0, 0.0, 12.0, 9.0]
    """
    factors = read_weights(weights)
    read = Reader(stock_for(deltas, anchors, clip_to), "DecodeBoxes")
    given = read.in_one_precision(deltas=deltas, anchors=anchors, may_be_rounded=["deltas"])
    stock, (moves, rows) = read.stock, _rows(given)
    limits = None if clip_to is None else read.real("clip_to", listed_if_shape(clip_to))
    with stock.name_scope(name or "decode_boxes"):
        origin, unit = _centre_and_size(rows, box_format)
        shift, stretch = stock.split(moves / stock.cast(factors, moves.dtype.name), [2, 2])
        centre = origin + shift * unit
        reach = (
            0.5
            * unit
            * stock.exp(stock.minimum(stretch, stock.cast(_LARGEST_STRETCH, unit.dtype.name)))
        )
        corners = stock.concat([centre - reach, centre + reach], -1)
        if limits is not None:
            corners = stock.minimum(stock.maximum(corners, 0), _far_corners(limits, corners))
        return box_formats.from_xyxy(corners, box_format)


def read_weights(weights: Any) -> list[float]:
    given = list(weights) if hasattr(weights, "__len__") and not is_array(weights) else []
    factors = [arguments.number("weights", x) for x in given]
    if len(factors) != 4 or not all(0 < x < math.inf for x in factors):
        raise ValueError(f"weights must be four positive numbers, got {weights!r}.")
    return factors


def _rows(given: dict[str, Array]) -> list[Array]:
    rows = [box_formats.with_four_columns(name, x) for name, x in given.items()]
    if not shape_of(rows[0]).broadcasts_with(shape_of(rows[1])):
        shapes = " and ".join(f"{name} {x.shape}" for name, x in given.items())
        raise ValueError(
            f"The leading axes must be equal or 1, so that they broadcast, got {shapes}. For a box "
            "for each class, give anchors[..., None, :]."
        )
    return [stock_for(x).as_position(x) for x in rows]


def _centre_and_size(rows: Array, box_format: str) -> tuple[Array, Array]:
    start, end = stock_for(rows).split(box_formats.unscaled_xyxy(rows, box_format), [2, 2])
    return start + 0.5 * (end - start), end - start


def _far_corners(limits: Array, boxes: Array) -> Array:
    """Returns (width, height, width, height), shaped to broadcast against the boxes."""
    rounding.refuse("clip_to", limits)
    stock, rank = stock_for(boxes), shape_of(boxes).rank or 0
    is_one = shape_of(limits).rank == 1 and shape_of(limits).fits([2])
    has_batch = rank > 1 and shape_of(limits).rank == 2
    if not is_one and not (has_batch and shape_of(limits).fits([shape_of(boxes)[0], 2])):
        raise ValueError(
            "clip_to must be (height, width), or [batch, 2] for boxes of known rank, got shape "
            f"{limits.shape} for boxes {boxes.shape}."
        )
    order = np.array([1, 0, 1, 0], "int32")
    corners = stock.take(stock.cast(limits, boxes.dtype.name), order, axis=int(not is_one))
    return corners if is_one else stock.reshape(corners, [-1, *[1] * (rank - 2), 4])
