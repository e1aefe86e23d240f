"""Runs a layer's checks and shape functions, with no kernel and no node left behind."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_roiops._core.shapes import ShapeLike


def stand_in(shape: ShapeLike | None = None, dtype: str = "float32") -> tf.Tensor:
    return tf.compat.v1.placeholder(dtype, [None] * 4 if shape is None else shape)


def result_shapes(function: Callable[[], Any]) -> Any:
    with tf.Graph().as_default():
        try:
            return tf.nest.map_structure(lambda x: tuple(x.shape), function())
        except ValueError as error:
            raise ValueError(str(error).partition(" for '{{node")[0]) from None
