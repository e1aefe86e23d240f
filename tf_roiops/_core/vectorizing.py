"""Lets a framework's vectorising map turn its loop over an op into one call of that op."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from tf_roiops._core.shapes import each, listed, shape_of
from tf_roiops._core.specs import Call, Inputs
from tf_roiops._core.stock import Array, Size, Stock


class CannotVectorize(Exception):
    """Leaves a call to the framework's own loop."""


class Looped(NamedTuple):
    array: Array
    # Whether it has a first axis for the iterations of the loop.
    is_stacked: bool


@dataclasses.dataclass
class Loop:
    """A call that is made `count` times. Each of its arrays is given as a `Looped`."""

    stock: Stock
    count: Size
    call: Call

    @property
    def names(self) -> list[str]:
        return list(self.call.inputs)

    def run(self, inputs: Inputs) -> Any:
        """Calls the op once. It returns the output, or the gradients by name."""
        return self.stock.run(self.call._replace(inputs=inputs))

    def varies(self, name: str) -> bool:
        """Whether an input differs between iterations, or has a gradient that does."""
        given = listed(self.call.inputs.get(name, []))
        return name in self.call.gradients or any(x.is_stacked for x in given)

    def shared(self, name: str) -> Any:
        """Returns an input that does not vary."""
        return each(lambda x: x.array, self.call.inputs[name])

    def shape_only(self, name: str) -> Any:
        """Returns an empty input, of which the op reads only the shape, as one iteration has it."""

        def unstacked(given: Looped) -> Array:
            return self.stock.full(self._sizes(name, given.array)[int(given.is_stacked) :], 0)

        return each(unstacked, self.call.inputs[name])

    def stacked(self, name: str) -> Any:
        """Returns an input with a first axis for the iterations, repeating it if it has none."""

        def stack(given: Looped) -> Array:
            sizes = self._sizes(name, given.array)
            if given.is_stacked:
                return given.array
            return self.stock.broadcast_to(given.array, [self.count, *sizes])

        return each(stack, self.call.inputs[name])

    def joined(self, name: str, axis: int = 0) -> Any:
        """Returns an input with the iterations laid end to end along one of its axes."""

        def join(array: Array) -> Array:
            count, *shape = self.stock.sizes(array)
            shape[axis] *= count
            return self.stock.reshape(self.stock.moveaxis(array, 0, axis), shape)

        return each(join, self.stacked(name))

    def parted(self, result: Any, axis: int = 0) -> Any:
        """Undoes `joined`, for the output or the gradients."""
        if isinstance(result, dict):
            return {name: self.parted(gradient, axis) for name, gradient in result.items()}

        def part(array: Array) -> Array:
            shape = self.stock.sizes(array)
            shape[axis : axis + 1] = self.count, shape[axis] // self.stock.at_least(self.count, 1)
            return self.stock.moveaxis(self.stock.reshape(array, shape), axis, 0)

        return each(part, result)

    def _sizes(self, name: str, array: Array) -> list[Size]:
        if shape_of(array).rank is None:
            raise CannotVectorize(f"the rank of {name} is not known")
        return self.stock.sizes(array)


# Returns what `Loop.run` does, with a first axis for the iterations.
Rule: TypeAlias = Callable[[Loop], Any]


def _in_one_call(loop: Loop, common: str | None, arrange: Callable[[str], Any]) -> Any:
    if common and loop.varies(common):
        raise CannotVectorize(f"{common} differs between iterations")
    return loop.run({x: loop.shared(x) if x == common else arrange(x) for x in loop.names})


def as_more_images(loop: Loop, common: str | None = None) -> Any:
    """The iterations lengthen the batch. The input `common` has no batch."""
    return loop.parted(_in_one_call(loop, common, loop.joined))


def as_leading_axis(loop: Loop, common: str | None = None) -> Any:
    """For an op that takes any number of leading axes. The input `common` has none."""
    return _in_one_call(loop, common, loop.stacked)
