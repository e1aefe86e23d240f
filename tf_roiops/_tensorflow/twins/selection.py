"""Choices among floats that may not be finite.

None makes a NaN or an infinity from finite values, so `enable_check_numerics()` stays quiet.
"""

import functools
import math

import tensorflow as tf

from tf_roiops._tensorflow.twins import PURPOSE, Purpose


def is_finite(values: tf.Tensor) -> tf.Tensor:
    constant = tf.stop_gradient(values)
    return ~tf.math.is_nan(constant - constant)  # LiteRT has no IsFinite.


def select(condition: tf.Tensor, values: tf.Tensor, others: float = 0) -> tf.Tensor:
    if not others:  # LiteRT chooses far faster between tensors of one shape.
        return tf.where(condition, values, tf.cast(condition, values.dtype))
    return tf.where(condition, values, tf.constant(others, values.dtype))


def larger(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Keeps NaN in any runtime. The first wins a tie, and so gets its gradient."""
    result = tf.where(tf.math.is_nan(second), second, tf.maximum(first, second))
    return tf.where(tf.math.is_nan(first), first, result)


def nan_unless(condition: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Returns 0 or NaN, and makes no NaN on the way to 0."""
    return tf.cast(tf.sqrt(tf.cast(condition, tf.float32) - 1), dtype)


def spoiler(*coordinates: tf.Tensor) -> tf.Tensor:
    """Returns a factor of 1, or of NaN with NaN gradients where a coordinate is not finite."""
    if PURPOSE.get() is Purpose.LITERT:
        return 1 + tf.sqrt(math.prod(tf.cast(is_finite(x), x.dtype) for x in coordinates) - 1)
    finite = functools.reduce(tf.logical_and, map(is_finite, coordinates))
    zero_or_nan = nan_unless(finite, coordinates[0].dtype)
    return sum((x * zero_or_nan for x in coordinates), 1)


def is_within(pixel: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns 1 or 0. LiteRT multiplies integers far faster than it selects or joins booleans."""
    return tf.cast(pixel >= 0, tf.int32) * tf.cast(pixel - size < 0, tf.int32)
