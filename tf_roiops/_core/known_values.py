"""Small cases whose results and gradients can be worked out by hand, for `python -m tf_roiops`.

A family lists its own in a module of this name, as `CASES`: one for each op, by name.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tf_roiops._core.stock import Array, stock_for

# More than the widest vector, and no multiple of it, even when halved.
CHANNELS = 42


class Argument(NamedTuple):
    value: Any
    # The expected gradient of a loss that takes the mean along the output's last axis, and sums
    # that. It is None for an argument that has no gradient.
    gradient: Any = None


@dataclasses.dataclass(frozen=True, eq=False)
class Case:
    run: Callable[..., Array]
    # Broadcast to the output's shape.
    output: Any
    # The arguments of `run`.
    arguments: dict[str, Argument]

    def verify(self, output: Any, gradients: dict[str, Any]) -> None:
        """Takes what an adapter's `self_check` got. Raises AssertionError."""
        _compare("the output", output, np.broadcast_to(self.output, output.shape))
        for name, gradient in gradients.items():
            _compare(f"the gradient of {name}", gradient, self.arguments[name].gradient)

    def values(self, with_gradients: bool) -> dict[str, Any]:
        chosen = (
            x for x in self.arguments.items() if (x[1].gradient is not None) == with_gradients
        )
        return {name: np.float32(argument.value) for name, argument in chosen}


# Uses nothing of ours, and so tells a fault of the framework's from one of this package.
STOCK_OPS = Case(lambda x: x * x, [1, 4], {"x": Argument([1.0, 2.0], [1, 2])})


def ramp(gradient: dict[int, float]) -> Argument:
    """Takes the gradient for each pixel where it is not 0.

    Each of 4 x 4 pixels holds its own number, 4 * y + x. So the value at (y, x) = (1, 1.25) is
    5.25, of which pixel 5 gives three quarters and pixel 6 a quarter.
    """
    return Argument(np.arange(16, dtype="float32"), [gradient.get(pixel, 0) for pixel in range(16)])


def as_map(pixels: Array) -> Array:
    """Makes one image of a `ramp`, the same in every channel."""
    return stock_for(pixels).reshape(pixels, [1, 4, 4, 1]) * np.ones(CHANNELS, "float32")


def _compare(what: str, actual: Array, expected: Any) -> None:
    found, wanted = np.ravel(actual), np.ravel(expected)
    if found.shape != wanted.shape:
        raise AssertionError(f"{what} has {found.size} values, expected {wanted.size}")
    # Loose enough for a GPU that multiplies in TensorFloat-32.
    for place in np.flatnonzero(~np.isclose(found, wanted, rtol=2e-3, atol=1e-4)):
        raise AssertionError(f"{what} is {found[place]:g} at {place}, expected {wanted[place]:g}")
