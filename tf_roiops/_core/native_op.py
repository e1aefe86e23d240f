"""A native op, as a family declares it and calls it."""

import contextlib
from collections.abc import Sequence
from typing import Any, ClassVar

from tf_roiops._core.batches import ALL, Batched
from tf_roiops._core.misfits import Misfit
from tf_roiops._core.reading import Reader
from tf_roiops._core.specs import Attributes, Call, Described, Inputs, Spec, describe
from tf_roiops._core.stock import TensorLike, stock_for
from tf_roiops._core.vectorizing import Rule


class NativeOp:
    """An adapter gives each of these its gradients and its rule for vectorising.

    Args:
        layer: The name of the op's layer, for a message.
        vectorize: Turns a loop over the op into one call. See `vectorizing`.
        batched: Which inputs have the batch as their first axis. See `batches`.
        misfits: Likely mistakes in layout, whose cure a refusal then names.
    """

    BY_NAME: ClassVar[dict[str, "NativeOp"]] = {}

    def __init__(
        self,
        name: str,
        *,
        layer: str,
        vectorize: Rule,
        batched: Batched = ALL,
        misfits: Sequence[Misfit] = (),
    ) -> None:
        self.spec, self.vectorize, self.batched = Spec(name), vectorize, batched
        self._layer, self._misfits = layer, misfits
        self.BY_NAME[name] = self

    def reader(self, *arguments: TensorLike) -> Reader:
        return Reader(stock_for(*arguments), self._layer)

    def __call__(self, inputs: Inputs, attributes: Attributes, name: str | None = None) -> Any:
        return stock_for(inputs[self.spec.first_input]).call(self, inputs, attributes, name)

    def plan(self, inputs: Inputs, attributes: Attributes) -> Described:
        """Runs the op's checks on what is known of the inputs, and describes its result."""
        op, described = Call(self.spec, inputs, attributes).op, describe(inputs)
        try:
            return self.spec.plan(op, described, attributes)[0]
        except ValueError as error:
            cure = ""
            for misfit in reversed(self._misfits):
                with contextlib.suppress(ValueError):
                    self.spec.plan(op, misfit.undone(described), attributes)
                    cure = f" {misfit.cure}"
            raise ValueError(f"{error}{cure}") from None
