"""Matches anchors through the whole table of their overlaps with the targets."""

import tensorflow as tf

from tf_roiops._tensorflow.sizes import checked, sizes, with_shape
from tf_roiops._tensorflow.twins.selection import select

_SHORTEST, _LONGEST = 1e-18, 1e18


def match_boxes(
    anchors: tf.Tensor,
    targets: tf.Tensor,
    target_counts: list[tf.Tensor],
    positive_iou: float,
    negative_iou: float,
    best_anchors: bool,
) -> tf.Tensor:
    if anchors.shape.rank is None or targets.shape.rank is None:
        raise ValueError(
            "anchors and targets need known ranks here. Give them with tf.ensure_shape."
        )
    leading = sizes(*((anchors, 3) if anchors.shape.rank == 3 else (targets, targets.shape.rank)))[
        :-2
    ]
    length = sizes(targets)[-2]
    if targets.shape.rank == 3:
        targets = with_shape("targets", targets, [*leading, length, 4])
    counts = tf.fill(leading, length)
    if target_counts:
        given = tf.cast(with_shape("boxes_per_image", target_counts[0], leading), tf.int64)
        fits = (given >= 0) & (given <= tf.cast(length, tf.int64))
        given = checked(given, tf.reduce_all(fits), "boxes_per_image must be from 0 to", length)
        counts = tf.cast(given, tf.int32) * tf.cast(fits, tf.int32)
    counts = tf.expand_dims(counts, -1)

    # One more box of each kind, which has no area, keeps every maximum from being empty.
    table = _overlaps(_columns(anchors, -1), _columns(targets, -2))
    numbers = tf.range(length + 1)
    table *= tf.expand_dims(tf.cast(numbers < counts, table.dtype), -2)
    best = tf.reduce_max(table, -1, keepdims=True)
    first = length - tf.reduce_max(
        tf.cast(tf.equal(table, best), tf.int32) * (length - numbers), -1
    )
    best = tf.cast(tf.squeeze(best, -1), tf.float32)
    is_positive = best >= positive_iou
    if best_anchors:
        is_highest = tf.equal(table, tf.reduce_max(table, -2, keepdims=True)) & (table > 0)
        is_positive |= tf.reduce_any(is_highest, -1)
    is_ignored = (best >= negative_iou) & (counts > 0)
    return tf.where(is_positive, first, -1 - tf.cast(is_ignored, tf.int32))[..., :-1]


def _columns(boxes: tf.Tensor, new_axis: int) -> list[tf.Tensor]:
    """Returns left, top, right and bottom. A box that is empty or not finite is all zeros."""
    boxes = tf.pad(tf.stop_gradient(boxes), [*[[0, 0]] * (boxes.shape.rank - 2), [0, 1], [0, 0]])
    left, top, right, bottom = columns = [boxes[..., i] for i in range(4)]
    width, height = right - left, bottom - top
    # Compares the ratio to the limit with 1, as the limit itself would overflow in float16.
    is_small = tf.maximum(width, height) * (1 / _LONGEST) <= 1
    usable = (width > _SHORTEST) & (height > _SHORTEST) & is_small
    return [tf.expand_dims(select(usable, x), new_axis) for x in columns]


def _overlaps(first: list[tf.Tensor], second: list[tf.Tensor]) -> tf.Tensor:
    width, height = (
        tf.maximum(tf.minimum(first[i + 2], second[i + 2]) - tf.maximum(first[i], second[i]), 0)
        for i in range(2)
    )
    areas = [(x[2] - x[0]) * (x[3] - x[1]) for x in (first, second)]
    union = areas[0] + areas[1] - width * height
    return width * height / (union + tf.cast(tf.equal(union, 0), union.dtype))
