"""A twin is a native op again in stock TensorFlow ops, for graphs that run without the library.

Only ops that tf2onnx and the LiteRT converter take are used, and gradients are TensorFlow's own.
"""

import contextvars
import enum
from collections.abc import Callable
from typing import Any

import tensorflow as tf


class Purpose(enum.Enum):
    """What a twin is being traced for. Most twins see it only in the kind of `Table` they get."""

    # To run, to be differentiated, and to be converted.
    PORTABLE = enum.auto()
    # For a native op's higher derivatives. Those are never converted, but XLA and forward mode must
    # be able to differentiate them again and again.
    DERIVATIVES = enum.auto()
    # It needs no gradients, and avoids the ops that LiteRT runs slowly or that its delegates lack.
    LITERT = enum.auto()


PURPOSE = contextvars.ContextVar("purpose", default=Purpose.PORTABLE)
# The name of the node through which an op declares an input that must never be quantised.
POSITION_MARK = "roiops_position"


def as_position(tensor: tf.Tensor) -> tf.Tensor:
    """Keeps a tensor, and what it is computed from and for, out of LiteRT's quantisation."""
    is_traced = tensor.dtype.is_floating and not tf.executing_eagerly()
    return tf.identity(tensor, name=POSITION_MARK) if is_traced else tensor


@tf.autograph.experimental.do_not_convert
def run(
    twin: Callable[..., Any], inputs: dict[str, Any], attributes: dict[str, Any], purpose: Purpose
) -> tf.Tensor:
    """Takes arguments that have passed the op's checks. Bytes and 16-bit floats become float32."""
    widened = tf.nest.map_structure(lambda x: _widen(tf.convert_to_tensor(x)), inputs)
    token = PURPOSE.set(purpose)
    try:
        result = twin(**widened, **tf.nest.map_structure(_as_stored, attributes))
    finally:
        PURPOSE.reset(token)
    return _bypassed_if_empty(result, widened)


def _bypassed_if_empty(result: tf.Tensor, inputs: dict[str, Any]) -> tf.Tensor:
    """Joins an empty result to the inputs by sums alone, so that their gradients are zeros.

    TensorFlow's graph optimiser divides by zero on a broadcast product known to be empty.
    """
    if not (result.shape.rank and 0 in result.shape and result.dtype.is_floating):
        return result
    bypass = tf.zeros(tf.shape(result), result.dtype)
    for tensor in tf.nest.flatten(inputs):
        if tensor.dtype.is_floating:
            bypass += tf.cast(tf.reduce_sum(tensor), result.dtype)
    return bypass


def _widen(tensor: tf.Tensor) -> tf.Tensor:
    is_narrow = tensor.dtype in (tf.float16, tf.bfloat16, tf.uint8, tf.bool)
    return tf.cast(tensor, tf.float32) if is_narrow else tensor


def _as_stored(value: Any) -> Any:
    """A native op holds its scalars in float32, which shows in float64 results."""
    return float(tf.float32.as_numpy_dtype(value)) if isinstance(value, float) else value
