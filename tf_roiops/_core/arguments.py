"""Brings users' options into the form that the native ops take. Those check sizes and ranges."""

import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tf_roiops._core.shapes import is_array

Pair: TypeAlias = int | Sequence[int]

_TOO_LARGE = 2**63


def integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if not -_TOO_LARGE <= operator.index(value) < _TOO_LARGE:
        raise ValueError(f"{name} is far too large: it does not fit in 64 bits.")
    return operator.index(value)


def pair(name: str, value: Any) -> list[int]:
    """Returns [y, x] for an integer or a pair of them."""
    if type(value) is int and abs(value) < _TOO_LARGE:
        return [value, value]
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str) or is_array(value) or not hasattr(value, "__len__"):
        return [integer(name, value)] * 2
    if len(value) != 2:
        raise ValueError(f"{name} must be an integer or a (y, x) pair, got {value!r}.")
    return [integer(name, item) for item in value]


def number(name: str, value: Any) -> float:
    if type(value) is not float and (
        isinstance(value, bool) or not isinstance(value, numbers.Real)
    ):
        raise TypeError(f"{name} must be a Python or NumPy number, got {value!r}.")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is far too large: it does not fit in a float.") from None


def flag(name: str, value: Any) -> bool:
    if is_array(value) or value not in (False, True):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")
    return value.lower()


def angles(clockwise: Any, angle_unit: Any) -> dict[str, Any]:
    return {
        "clockwise": flag("clockwise", clockwise),
        "angle_unit": choice("angle_unit", angle_unit, ("radians", "degrees")),
    }


def is_channels_first(data_format: Any) -> bool:
    formats = ("channels_last", "channels_first", "nhwc", "nchw")
    return choice("data_format", data_format, formats) in ("channels_first", "nchw")


def real_array(name: str, value: ArrayLike, axes: tuple[str, ...] | None = None) -> NDArray[Any]:
    array = np.asarray(value)
    # bfloat16 is no subtype of np.number, but it does cast.
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise TypeError(f"{name} must be an array of real numbers, got {type(value).__name__}.")
    if axes is not None and array.ndim != len(axes):
        raise ValueError(f"{name} must have shape [{', '.join(axes)}], got {array.shape}.")
    return array
