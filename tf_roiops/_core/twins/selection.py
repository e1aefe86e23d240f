"""Choices among floats that may not be finite, in forms that converters keep."""

import math
from typing import Any

import tensorflow as tf


def select(condition: tf.Tensor, values: tf.Tensor, others: Any = 0) -> tf.Tensor:
    """As tf.where, for floats that may not be finite.

    tf2onnx turns a selection into products and a sum, which let NaN through from the side that was
    not chosen, unless it sees a NaN constant or a test for NaN.
    """
    others = tf.convert_to_tensor(others, values.dtype)
    return tf.where(tf.math.is_nan(nan_unless(condition, tf.float32)), others, values)


def nan_unless(condition: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Returns 0 or NaN."""
    return tf.where(condition, tf.constant(0, dtype), tf.constant(math.nan, dtype))


def is_finite(values: tf.Tensor) -> Any:
    return tf.abs(values) <= values.dtype.max  # LiteRT has no IsFinite.


def spoiler(dy: tf.Tensor, dx: tf.Tensor) -> tf.Tensor:
    """Returns a factor of 1, or of NaN with NaN gradients where an offset is not finite."""
    flaw = nan_unless(is_finite(dy) & is_finite(dx), dy.dtype)
    return 1 + dy * flaw + dx * flaw
