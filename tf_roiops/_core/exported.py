"""What an exporter is given, as a function and its signature."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


def as_function(model: Any, signature: Sequence[Any] | None) -> tuple[Any, Sequence[Any]]:
    if isinstance(model, keras.Layer):
        function = tf.function(lambda *inputs: model(*inputs, training=False), autograph=False)
        if signature is None and getattr(model, "inputs", None):
            inputs = model.input if isinstance(model, keras.Function) else model.inputs[0]
            signature = [
                keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), inputs)
            ]
    elif hasattr(model, "get_concrete_function"):
        function, signature = model, model.input_signature if signature is None else signature
    else:
        raise TypeError(f"model must be a Keras model or a tf.function, got {model!r}.")
    if signature is None:
        raise ValueError(
            "The model does not state its inputs. Give input_signature: a tf.TensorSpec, or a list "
            "or dict of them, for each of its arguments."
        )
    return function, signature
