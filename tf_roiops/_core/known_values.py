"""Small cases whose results and gradients can be worked out by hand, for `python -m tf_roiops`.

A family lists its own in a module of this name, as `CASES`: one for each op, by name.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

# More than the widest vector, and no multiple of it, even when halved.
CHANNELS = 42


class Argument(NamedTuple):
    value: Any
    # The expected gradient of a loss that takes the mean along the output's last axis, and sums
    # that.
    gradient: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Case:
    run: Callable[..., tf.Tensor]
    # Broadcast to the output's shape.
    output: Any
    # The arguments of `run`.
    arguments: dict[str, Argument] = dataclasses.field(default_factory=dict)

    def verify(self, xla: bool) -> str:
        """Returns the device that gave the result, or raises AssertionError."""
        sources = {name: tf.constant(argument.value) for name, argument in self.arguments.items()}
        step = self._step
        if xla:  # Called directly, the cases would count as retracings of one function.
            step = tf.function(step, jit_compile=True, autograph=False).get_concrete_function(
                sources
            )
        output, gradients = step(sources)
        _compare("the output", output, np.broadcast_to(self.output, output.shape))
        for name, argument in self.arguments.items():
            _compare(f"the gradient of {name}", gradients[name], argument.gradient)
        return str(output.device)

    def _step(self, sources: dict[str, tf.Tensor]) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        with tf.GradientTape() as tape:
            tape.watch(sources)
            output = self.run(**sources)
            total = tf.reduce_sum(tf.cast(output, tf.float32)) / output.shape[-1]
        return output, tape.gradient(total, sources, unconnected_gradients="zero")


# Uses nothing of ours, and so tells a fault of TensorFlow's from one of this package.
STOCK_OPS = Case(tf.square, [1, 4], {"x": Argument([1.0, 2.0], [1, 2])})


def ramp(gradient: dict[int, float]) -> Argument:
    """Takes the gradient for each pixel where it is not 0.

    Each of 4 x 4 pixels holds its own number, 4 * y + x. So the value at (y, x) = (1, 1.25) is
    5.25, of which pixel 5 gives three quarters and pixel 6 a quarter.
    """
    return Argument(np.arange(16, dtype="float32"), [gradient.get(pixel, 0) for pixel in range(16)])


def as_map(pixels: tf.Tensor) -> tf.Tensor:
    """Makes one image of a `ramp`, the same in every channel."""
    return tf.tile(tf.reshape(pixels, [1, 4, 4, 1]), [1, 1, 1, CHANNELS])


def _compare(what: str, actual: tf.Tensor, expected: Any) -> None:
    found, wanted = np.ravel(actual), np.ravel(expected)
    if found.shape != wanted.shape:
        raise AssertionError(f"{what} has {found.size} values, expected {wanted.size}")
    # Loose enough for a GPU that multiplies in TensorFloat-32.
    for place in np.flatnonzero(~np.isclose(found, wanted, rtol=2e-3, atol=1e-4)):
        raise AssertionError(f"{what} is {found[place]:g} at {place}, expected {wanted[place]:g}")
