"""Decides which positions may arrive in 16-bit floats. Every op and layer asks here."""

from collections.abc import Iterable
from typing import Any

from tf_roiops._core.shapes import is_array, type_of
from tf_roiops._core.stock import Array, stock_for

# The step between neighbouring values just below 1.
_STEPS = {"float16": 2.0**-11, "bfloat16": 2.0**-8}
_LARGEST_STEP_IN_PIXELS = 0.25


def accept(value: Any) -> Any:
    """Takes anything, and casts to float32 the arrays in it that might be refused."""
    if isinstance(value, list | tuple):
        return type(value)(map(accept, value))
    if not (is_array(value) and may_refuse(value)):
        return value
    stock = stock_for(value)
    return stock.cast(value if hasattr(value, "row_splits") else stock.convert(value), "float32")


def may_refuse(tensor: Array) -> bool:
    return type_of(tensor) in _STEPS


def refuse(name: str, tensor: Array) -> None:
    """For positions in an image of any size, such as boxes."""
    if may_refuse(tensor):
        step = 1024 * _STEPS[tensor.dtype.name]
        rounded = round(1001.3 / step) * step
        raise _refusal(name, tensor, f"holds a coordinate of 1001.3 as {rounded:g}")


def refuse_unless_small(
    name: str, tensor: Array, sides: Iterable[int | None], span: float = 1
) -> None:
    """For positions on maps of these `sides`, across which they change by `span` times their most.

    That is 1 for pixels or shares of a map, and 2 for a range from -1 to 1.
    """
    if not may_refuse(tensor):
        return
    limit = int(span * _LARGEST_STEP_IN_PIXELS / _STEPS[tensor.dtype.name])
    given = list(sides)
    if not all(side is not None and side <= limit for side in given):
        found = "of unknown size" if None in given else f"{max(filter(None, given))} pixels across"
        reason = (
            f"is exact enough only for maps up to {limit} pixels across, and this one is {found}"
        )
        raise _refusal(name, tensor, reason)


def _refusal(name: str, tensor: Array, reason: str) -> TypeError:
    return TypeError(
        f"{name} is in {tensor.dtype.name}, which {reason}. Under mixed precision, give "
        f'autocast=False or dtype="float32" to each layer that computes or carries {name}. Or '
        f"cast {name} to float32, to accept the rounding."
    )
