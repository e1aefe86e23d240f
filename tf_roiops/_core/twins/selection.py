"""Choices among floats that may not be finite, in forms that converters keep.

None makes a NaN or an infinity from finite values, so `enable_check_numerics()` stays quiet.
"""

import functools

import tensorflow as tf


def is_finite(values: tf.Tensor) -> tf.Tensor:
    return ~_is_not_finite(values)


def _is_not_finite(values: tf.Tensor) -> tf.Tensor:
    constant = tf.stop_gradient(values)
    return tf.math.is_nan(constant - constant)  # LiteRT has no IsFinite.


def select(condition: tf.Tensor, values: tf.Tensor, others: float = 0) -> tf.Tensor:
    """As tf.where, for values that may be NaN or infinite where they are not chosen.

    tf2onnx turns a selection into products and a sum, which let those through, unless its condition
    is a test for NaN.
    """
    return tf.where(
        condition,
        tf.where(_is_not_finite(values), tf.zeros([], values.dtype), values),
        tf.constant(others, values.dtype),
    )


def larger(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Keeps NaN in any runtime. The first wins a tie, and so gets its gradient."""
    result = tf.where(tf.math.is_nan(second), second, tf.maximum(first, second))
    return tf.where(tf.math.is_nan(first), first, result)


def nan_unless(condition: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Returns 0 or NaN, and makes no NaN on the way to 0."""
    return tf.cast(tf.sqrt(tf.cast(condition, tf.float32) - 1), dtype)


def spoiler(*coordinates: tf.Tensor) -> tf.Tensor:
    """Returns a factor of 1, or of NaN with NaN gradients where a coordinate is not finite."""
    finite = functools.reduce(tf.logical_and, map(is_finite, coordinates))
    flaw = nan_unless(finite, coordinates[0].dtype)
    return sum((x * flaw for x in coordinates), 1)
