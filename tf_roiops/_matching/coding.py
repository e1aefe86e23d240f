"""Faster R-CNN's deltas between anchors and boxes, in stock ops, which run anywhere."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core import arguments, box_formats, rounding, tensors
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.twins import as_position

# A box may be up to 1000 / 16 times as large as its anchor, as in Detectron and torchvision.
_LARGEST_STRETCH = math.log(1000 / 16)


def encode_boxes(
    boxes: TensorLike,
    anchors: TensorLike,
    *,
    weights: Sequence[float] = (1, 1, 1, 1),
    box_format: str = "xyxy",
    name: str | None = None,
) -> tf.Tensor:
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
    with tensors.reading_arguments(None):
        given = _rows(tensors.in_one_precision(boxes=boxes, anchors=anchors))
    with tf.name_scope(name or "encode_boxes"):
        (centre, size), (origin, unit) = (_centre_and_size(x, box_format) for x in given)
        # NaN is not "no area", and shows in the result.
        is_empty = tf.reduce_any((size <= 0) | (unit <= 0), -1, keepdims=True)
        size, unit = (tf.where(is_empty, tf.ones([], x.dtype), x) for x in (size, unit))
        deltas = tf.concat([(centre - origin) / unit, tf.math.log(size / unit)], -1)
        return tf.where(is_empty, tf.zeros([], deltas.dtype), deltas * factors)


def decode_boxes(
    deltas: TensorLike,
    anchors: TensorLike,
    *,
    weights: Sequence[float] = (1, 1, 1, 1),
    clip_to: TensorLike | None = None,
    box_format: str = "xyxy",
    name: str | None = None,
) -> tf.Tensor:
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
    with tensors.reading_arguments("DecodeBoxes"):
        read = tensors.in_one_precision(deltas=deltas, anchors=anchors, may_be_rounded=["deltas"])
        moves, rows = _rows(read)
        if isinstance(clip_to, tf.TensorShape):
            clip_to = clip_to.as_list()
        limits = None if clip_to is None else tensors.real_tensor("clip_to", clip_to)
    with tf.name_scope(name or "decode_boxes"):
        origin, unit = _centre_and_size(rows, box_format)
        shift, stretch = box_formats.halves(moves / factors)
        centre = origin + shift * unit
        reach = 0.5 * unit * tf.exp(tf.minimum(stretch, tf.constant(_LARGEST_STRETCH, unit.dtype)))
        corners = tf.concat([centre - reach, centre + reach], -1)
        if limits is not None:
            corners = tf.minimum(tf.maximum(corners, 0), _far_corners(limits, corners))
        return box_formats.from_xyxy(corners, box_format)


def read_weights(weights: Any) -> list[float]:
    given = list(weights) if hasattr(weights, "__len__") and not tf.is_tensor(weights) else []
    factors = [arguments.number("weights", x) for x in given]
    if len(factors) != 4 or not all(0 < x < math.inf for x in factors):
        raise ValueError(f"weights must be four positive numbers, got {weights!r}.")
    return factors


def _rows(given: dict[str, tf.Tensor]) -> list[tf.Tensor]:
    rows = [box_formats.with_four_columns(name, x) for name, x in given.items()]
    try:
        tf.broadcast_static_shape(*(x.shape for x in rows))
    except ValueError:
        shapes = " and ".join(f"{name} {x.shape}" for name, x in given.items())
        raise ValueError(
            f"The leading axes must be equal or 1, so that they broadcast, got {shapes}. For a box "
            "for each class, give anchors[..., None, :]."
        ) from None
    return list(map(as_position, rows))


def _centre_and_size(rows: tf.Tensor, box_format: str) -> tuple[tf.Tensor, tf.Tensor]:
    start, end = box_formats.halves(box_formats.unscaled_xyxy(rows, box_format))
    return start + 0.5 * (end - start), end - start


def _far_corners(limits: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
    """Returns (width, height, width, height), shaped to broadcast against the boxes."""
    rounding.refuse("clip_to", limits)
    rank = boxes.shape.rank
    is_one = limits.shape.rank == 1 and limits.shape.is_compatible_with([2])
    has_batch = (rank or 0) > 1 and limits.shape.rank == 2
    if not is_one and not (has_batch and limits.shape.is_compatible_with([boxes.shape[0], 2])):
        raise ValueError(
            "clip_to must be (height, width), or [batch, 2] for boxes of known rank, got shape "
            f"{limits.shape} for boxes {boxes.shape}."
        )
    corners = tf.gather(tf.cast(limits, boxes.dtype), [1, 0, 1, 0], axis=limits.shape.rank - 1)
    return corners if is_one else tf.reshape(corners, [-1, *[1] * (rank - 2), 4])
