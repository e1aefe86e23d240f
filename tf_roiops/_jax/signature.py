"""A call without its arrays, which a primitive carries as a parameter."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.shapes import listed
from tf_roiops._core.specs import GRAD, TANGENT, Call, Inputs


@dataclasses.dataclass(frozen=True)
class Signature:
    op: NativeOp
    # Each input's name, and its length if it is a list.
    layout: tuple[tuple[str, int | None], ...]
    attributes: tuple[tuple[str, Any], ...]
    gradients: tuple[str, ...]

    @classmethod
    def of(cls, call: Call) -> tuple["Signature", list[Any]]:
        """Also returns the call's arrays, in the op's order."""
        given = {x: call.inputs[x] for x in (*call.spec.inputs, GRAD, TANGENT) if x in call.inputs}
        signature = cls(
            NativeOp.BY_NAME[call.spec.name],
            tuple((name, len(x) if isinstance(x, list) else None) for name, x in given.items()),
            tuple((k, tuple(x) if isinstance(x, list) else x) for k, x in call.attributes.items()),
            tuple(call.gradients),
        )
        return signature, flat(given)

    def __repr__(self) -> str:
        return f"gradient of {self.op.spec.label}" if self.gradients else self.op.spec.label

    @property
    def names(self) -> list[str]:
        """Has an input's name once for each of its arrays."""
        return [name for name, count in self.layout for _ in range(1 if count is None else count)]

    def named(self, values: Sequence[Any], only: Sequence[str] | None = None) -> Inputs:
        """Takes a value for each array of the call, or of some of its inputs."""
        rest, lengths = iter(values), dict(self.layout)
        return {
            name: next(rest) if (n := lengths[name]) is None else [next(rest) for _ in range(n)]
            for name in (lengths if only is None else only)
        }

    def call(self, values: Sequence[Any]) -> Call:
        return Call(self.op.spec, self.named(values), dict(self.attributes), self.gradients)

    def result(self, values: Sequence[Any]) -> Any:
        """Takes a primitive's results, and gives them as `Stock.run` does."""
        return self.named(values, self.gradients) if self.gradients else values[0]

    def results(self, result: Any) -> list[Any]:
        """Undoes `result`."""
        return flat({name: result[name] for name in self.gradients}) if self.gradients else [result]


def flat(inputs: Inputs) -> list[Any]:
    return [array for value in inputs.values() for array in listed(value)]
