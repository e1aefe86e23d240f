"""A twin is a native op again in stock TensorFlow ops, for graphs that run without the library.

Only ops that tf2onnx and the LiteRT converter take are used, and gradients are TensorFlow's own.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


@tf.autograph.experimental.do_not_convert
def run(twin: Callable[..., Any], inputs: dict[str, Any], attributes: dict[str, Any]) -> Any:
    """Takes arguments that have passed the op's shape function. 16-bit floats become float32."""
    widened = tf.nest.map_structure(lambda x: _widen(tf.convert_to_tensor(x)), inputs)
    return twin(**widened, **tf.nest.map_structure(_as_stored, attributes))


def _widen(tensor: tf.Tensor) -> tf.Tensor:
    return tf.cast(tensor, tf.float32) if tensor.dtype in (tf.float16, tf.bfloat16) else tensor


def _as_stored(value: Any) -> Any:
    """A native op holds its scalars in float32, which shows in float64 results."""
    return float(tf.float32.as_numpy_dtype(value)) if isinstance(value, float) else value
