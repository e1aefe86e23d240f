"""Decides which positions may arrive in 16-bit floats. Every op and layer asks here."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

# The step between neighbouring values just below 1.
_STEPS = {tf.float16: 2.0**-11, tf.bfloat16: 2.0**-8}
_LARGEST_STEP_IN_PIXELS = 0.25


def accept(value: Any) -> Any:
    """Takes anything, and casts it to float32 if it is a tensor that might be refused."""
    return tf.cast(value, tf.float32) if tf.is_tensor(value) and value.dtype in _STEPS else value


def may_refuse(tensor: tf.Tensor) -> bool:
    return tensor.dtype in _STEPS


def refuse(name: str, tensor: tf.Tensor) -> None:
    """For positions in an image of any size, such as boxes."""
    if tensor.dtype in _STEPS:
        rounded = float(tensor.dtype.as_numpy_dtype(1001.3))
        raise _refusal(name, tensor, f"holds a coordinate of 1001.3 as {rounded:g}")


def refuse_unless_small(
    name: str, tensor: tf.Tensor, sides: Iterable[int | None], span: float = 1
) -> None:
    """For positions on maps of these `sides`, across which they change by `span` times their most.

    That is 1 for pixels or shares of a map, and 2 for a range from -1 to 1.
    """
    if tensor.dtype not in _STEPS:
        return
    limit = int(span * _LARGEST_STEP_IN_PIXELS / _STEPS[tensor.dtype])
    given = list(sides)
    if not all(side is not None and side <= limit for side in given):
        found = "of unknown size" if None in given else f"{max(filter(None, given))} pixels across"
        reason = (
            f"is exact enough only for maps up to {limit} pixels across, and this one is {found}"
        )
        raise _refusal(name, tensor, reason)


def _refusal(name: str, tensor: tf.Tensor, reason: str) -> TypeError:
    return TypeError(
        f"{name} is in {tensor.dtype.name}, which {reason}. Under mixed precision, give "
        f'autocast=False or dtype="float32" to each layer that computes or carries {name}. Or '
        f"cast {name} to float32, to accept the rounding."
    )
