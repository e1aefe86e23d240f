"""Arithmetic on `[..., 4]` boxes: x1, y1, x2, y2 in pixels."""

import tensorflow as tf

# Brings typical deltas to about 1, as in Fast R-CNN.
_DELTA_SCALE = (10.0, 10.0, 5.0, 5.0)


def area(boxes: tf.Tensor) -> tf.Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Returns `[..., N, M]` for `[..., N, 4]` and `[..., M, 4]`. An empty box overlaps nothing."""
    a, b = first[..., :, None, :], second[..., None, :, :]
    width, height = (
        tf.nn.relu(tf.minimum(a[..., i + 2], b[..., i + 2]) - tf.maximum(a[..., i], b[..., i]))
        for i in range(2)
    )
    return tf.math.divide_no_nan(width * height, area(a) + area(b) - width * height)


def encode(boxes: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
    """Returns the deltas that move and stretch `anchors` onto `boxes`."""
    (centre, size), (from_centre, from_size) = _centre_and_size(boxes), _centre_and_size(anchors)
    deltas = [(centre - from_centre) / from_size, tf.math.log(size / from_size)]
    return tf.concat(deltas, -1) * _DELTA_SCALE


def decode(deltas: tf.Tensor, anchors: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
    """Undoes `encode`, and clips the boxes to the images."""
    centre, size = _centre_and_size(anchors)
    shift, stretch = tf.split(deltas / _DELTA_SCALE, 2, -1)
    centre, half = centre + shift * size, size * tf.exp(tf.minimum(stretch, 4)) / 2
    height, width = tf.unstack(tf.cast(tf.shape(images)[1:3], tf.float32))
    boxes = tf.maximum(tf.concat([centre - half, centre + half], -1), 0)
    return tf.minimum(boxes, [width, height, width, height])


def anchor_grid(level: tf.Tensor, stride: int, sides: list[float]) -> tf.Tensor:
    """Returns a square of each side around each pixel of `level`, as (row, column, side)."""
    ys, xs = ((tf.range(tf.shape(level)[i], dtype=tf.float32) + 0.5) * stride for i in (1, 2))
    x, y, half = tf.meshgrid(xs, ys, tf.constant(sides) / 2)
    return tf.reshape(tf.stack([x - half, y - half, x + half, y + half], -1), [-1, 4])


def _centre_and_size(boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    low, high = tf.split(boxes, 2, -1)
    # The floor keeps the deltas of padding finite.
    return (low + high) / 2, tf.maximum(high - low, 1)
