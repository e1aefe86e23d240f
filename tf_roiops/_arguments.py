"""Brings users' arguments into the form that the native ops take. Those check sizes and ranges."""

import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

# Anything that tf.convert_to_tensor takes.
TensorLike: TypeAlias = Any
Pair: TypeAlias = int | Sequence[int]


def integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    return operator.index(value)


def pair(name: str, value: Any) -> list[int]:
    """Returns [y, x] for an integer or a pair of them."""
    if type(value) is int:
        return [value, value]
    if isinstance(value, str) or tf.is_tensor(value) or not hasattr(value, "__len__"):
        return [integer(name, value)] * 2
    if len(value) != 2:
        raise ValueError(f"{name} must be an integer or a (y, x) pair, got {value!r}.")
    return [integer(name, item) for item in value]


def number(name: str, value: Any) -> float:
    if type(value) is not float and (
        isinstance(value, bool) or not isinstance(value, numbers.Real)
    ):
        raise TypeError(f"{name} must be a Python or NumPy number, got {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if tf.is_tensor(value) or value not in (False, True):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")
    return value.lower()


def is_channels_first(data_format: Any) -> bool:
    formats = ("channels_last", "channels_first", "nhwc", "nchw")
    return choice("data_format", data_format, formats) in ("channels_first", "nchw")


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
            raise type(error)(f"{name} must be a dense array of numbers: {error}") from None
    if not (tensor.dtype.is_floating or tensor.dtype.is_integer):
        raise TypeError(f"{name} must hold floats or integers, got {tensor.dtype.name}.")
    return tensor


def cast(tensor: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """As tf.cast, whose own shortcut is slow enough to show in an eager call."""
    return tensor if tensor.dtype == dtype else tf.cast(tensor, dtype)


def position_type(features: tf.Tensor) -> tf.DType:
    return tf.float64 if features.dtype == tf.float64 else tf.float32


def feature_map(value: TensorLike, channels_first: bool) -> tf.Tensor:
    tensor = real_tensor("features", value)
    if tensor.dtype.is_integer:
        tensor = tf.cast(tensor, tf.float32)
    return channels_to_back("features", tensor, 4) if channels_first else tensor


def positions(name: str, value: TensorLike, features: tf.Tensor) -> tf.Tensor:
    """Converts offsets or a mask to the precision in which the op computes."""
    dtype = position_type(features)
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


def _reorder_last_three(tensor: tf.Tensor, order: list[int]) -> tf.Tensor:
    rank = tensor.shape.rank
    if rank is not None:
        return tf.transpose(tensor, [*range(rank - 3), *(rank - 3 + axis for axis in order)])
    leading = tf.rank(tensor) - 3
    return tf.transpose(tensor, tf.concat([tf.range(leading), leading + tf.constant(order)], 0))


def channels_to_back(name: str, tensor: tf.Tensor, *ranks: int) -> tf.Tensor:
    if tensor.shape.rank not in (None, *ranks):
        expected = " or ".join(map(str, ranks))
        raise ValueError(f"{name} must have rank {expected}, got shape {tensor.shape}.")
    return _reorder_last_three(tensor, [1, 2, 0])


def channels_to_front(tensor: tf.Tensor) -> tf.Tensor:
    return _reorder_last_three(tensor, [2, 0, 1])
