"""Brings users' options into the form that the native ops take. Those check sizes and ranges."""

import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

Pair: TypeAlias = int | Sequence[int]


def integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    return operator.index(value)


def pair(name: str, value: Any) -> list[int]:
    """Returns [y, x] for an integer or a pair of them."""
    if type(value) is int:
        return [value, value]
    if isinstance(value, np.ndarray):
        value = value.tolist()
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
