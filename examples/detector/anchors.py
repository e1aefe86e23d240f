"""The first stage's anchors: x1, y1, x2, y2 in pixels."""

import tensorflow as tf


def anchor_grid(level: tf.Tensor, stride: int, sides: list[float]) -> tf.Tensor:
    """Returns a square of each side around each pixel of `level`, as (row, column, side)."""
    ys, xs = ((tf.range(tf.shape(level)[i], dtype=tf.float32) + 0.5) * stride for i in (1, 2))
    x, y, half = tf.meshgrid(xs, ys, tf.constant(sides) / 2)
    return tf.reshape(tf.stack([x - half, y - half, x + half, y + half], -1), [-1, 4])
