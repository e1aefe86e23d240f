"""A twin is a native op again in stock TensorFlow ops, for graphs that run without the library.

Only ops that tf2onnx and the LiteRT converter take are used, and gradients are TensorFlow's own.
"""

import contextvars
from collections.abc import Callable, Collection
from typing import Any

import tensorflow as tf

# True while a twin is traced for a native op's higher derivatives. Those are never converted, but
# XLA and forward mode must be able to differentiate them again and again.
FOR_DERIVATIVES = contextvars.ContextVar("for_derivatives", default=False)
# True while a twin is traced for LiteRT. It then needs no gradients, and avoids the ops that LiteRT
# runs slowly or that its GPU delegates lack.
FOR_LITERT = contextvars.ContextVar("for_litert", default=False)
# The name of the node through which an op declares an input that must never be quantised.
POSITION_MARK = "roiops_position"


def as_position(tensor: tf.Tensor) -> tf.Tensor:
    """Keeps a tensor, and what it is computed from and for, out of LiteRT's quantisation."""
    is_traced = tensor.dtype.is_floating and not tf.executing_eagerly()
    return tf.identity(tensor, name=POSITION_MARK) if is_traced else tensor


def marked(inputs: dict[str, Any], positions: Collection[str]) -> dict[str, Any]:
    return inputs | {name: tf.nest.map_structure(as_position, inputs[name]) for name in positions}


@tf.autograph.experimental.do_not_convert
def run(twin: Callable[..., Any], inputs: dict[str, Any], attributes: dict[str, Any]) -> Any:
    """Takes arguments that have passed the op's shape function. 16-bit floats become float32."""
    widened = tf.nest.map_structure(lambda x: _widen(tf.convert_to_tensor(x)), inputs)
    results = twin(**widened, **tf.nest.map_structure(_as_stored, attributes))
    return tf.nest.map_structure(lambda result: _bypassed_if_empty(result, widened), results)


def run_for_derivatives(*arguments: Any) -> Any:
    token = FOR_DERIVATIVES.set(True)
    try:
        return run(*arguments)
    finally:
        FOR_DERIVATIVES.reset(token)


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
    return tf.cast(tensor, tf.float32) if tensor.dtype in (tf.float16, tf.bfloat16) else tensor


def _as_stored(value: Any) -> Any:
    """A native op holds its scalars in float32, which shows in float64 results."""
    return float(tf.float32.as_numpy_dtype(value)) if isinstance(value, float) else value
