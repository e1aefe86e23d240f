"""Resizing in stock TensorFlow ops, one axis at a time."""

from typing import Any

import tensorflow as tf

from tf_roiops._resizing.forms import axes
from tf_roiops._resizing.forms.axes import Axis
from tf_roiops._tensorflow.sizes import reshape_keeping_zeros, sizes


def interpolate(features: tf.Tensor, **others: Any) -> tf.Tensor:
    found = axes.read(features, **others)
    for place, axis in enumerate(found, 1):
        if not axis.is_unchanged:
            features = _resized(features, len(found) + 2, place, axis)
    return features


def _resized(features: tf.Tensor, rank: int, place: int, axis: Axis) -> tf.Tensor:
    # A tap with no weight reads a last pixel of zeros. Weighing a real pixel by 0 would spread NaN.
    padded = tf.pad(features, [[0, int(other == place)] for other in range(rank)])
    if axis.mode.startswith("nearest"):
        return tf.gather(padded, axis.nearest(), axis=place)
    pixels, weights = axis.taps(features.dtype)
    pixels = tf.where(tf.equal(weights, 0), axis.inputs, pixels)
    shape, taps = sizes(features, rank), sizes(weights, 2)
    read = tf.gather(padded, tf.reshape(pixels, [-1]), axis=place)
    read = reshape_keeping_zeros(read, [*shape[:place], *taps, *shape[place + 1 :]])
    return tf.reduce_sum(
        read * reshape_keeping_zeros(weights, [*taps, *[1] * (rank - place - 1)]), place
    )
