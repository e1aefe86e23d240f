"""Converts users' arrays to the types that the native ops take."""

from typing import Any, TypeAlias

import keras
import tensorflow as tf

from tf_roiops._core import channels

# Anything that tf.convert_to_tensor takes.
TensorLike: TypeAlias = Any


class SymbolicError(TypeError):
    """An argument is a placeholder of Keras', which holds no values."""


def real_tensor(name: str, value: TensorLike, hint: tf.DType | None = None) -> tf.Tensor:
    """Converts to a dense tensor of floats or integers. Python numbers become `hint`, if given."""
    if isinstance(value, tf.Tensor):
        tensor = value
    else:
        try:
            tensor = tf.convert_to_tensor(
                value, dtype_hint=None if hasattr(value, "dtype") else hint
            )
        except (TypeError, ValueError) as error:
            if any(isinstance(x, keras.KerasTensor) for x in tf.nest.flatten(value)):
                raise SymbolicError(
                    f"{name} is a KerasTensor, which a function cannot take."
                ) from None
            raise type(error)(f"{name} must be a dense array of numbers: {error}") from None
    if not (tensor.dtype.is_floating or tensor.dtype.is_integer):
        raise TypeError(f"{name} must hold floats or integers, got {tensor.dtype.name}.")
    return tensor


def cast(tensor: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """As tf.cast, whose own shortcut is slow enough to show in an eager call."""
    return tensor if tensor.dtype == dtype else tf.cast(tensor, dtype)


def position_type(values: tf.Tensor) -> tf.DType:
    return tf.float64 if values.dtype == tf.float64 else tf.float32


def as_map(name: str, value: TensorLike) -> tf.Tensor:
    tensor = real_tensor(name, value)
    return tf.cast(tensor, tf.float32) if tensor.dtype.is_integer else tensor


def positions(name: str, value: TensorLike, values: tf.Tensor) -> tf.Tensor:
    """Converts to the precision in which an op on `values` computes."""
    dtype = position_type(values)
    return cast(real_tensor(name, value, dtype), dtype)


def indices(name: str, value: TensorLike | None) -> list[tf.Tensor]:
    """Returns an optional integer input as the native ops take it: a list of none or one."""
    if value is None:
        return []
    tensor = real_tensor(name, value, tf.int64)
    if tensor.dtype in (tf.int32, tf.int64):
        return [tensor]
    if tensor.dtype.is_floating:
        raise TypeError(f"{name} must be int32 or int64, got {tensor.dtype.name}.")
    return [tf.cast(tensor, tf.int64)]


def channels_to_back(name: str, tensor: tf.Tensor) -> tf.Tensor:
    """For a layer that also needs a map in stock ops."""
    if tensor.shape.rank not in (None, 4):
        raise ValueError(f"{name} must have rank 4, got shape {tensor.shape}.")
    return channels.to_back(tensor, -3)
