"""Runs the ops' checks and shape functions, with no kernel and no node left behind."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

Shape: TypeAlias = Sequence[int | None]


def stand_in(shape: Shape | None = None, dtype: tf.DType | str = "float32") -> tf.Tensor:
    """Returns a placeholder: by default, for a map of any size."""
    return tf.compat.v1.placeholder(dtype, [None] * 4 if shape is None else shape)


def trace_specs(function: Callable[[], Any]) -> Any:
    """Returns the types and shapes of what `function` makes of the `stand_in`s that it creates."""
    with tf.Graph().as_default():
        try:
            return tf.nest.map_structure(tf.TensorSpec.from_tensor, function())
        except ValueError as error:
            raise ValueError(str(error).partition(" for '{{node")[0]) from None
