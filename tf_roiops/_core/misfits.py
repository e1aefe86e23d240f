"""Recognises tensors in another library's layout, so that an error can name the cure."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tf_roiops._core.shapes import Shape, each
from tf_roiops._core.specs import Described, Inputs


class Misfit(NamedTuple):
    """A likely mistake in layout. It is named if, without it, the op would take the shapes."""

    # For each input concerned, the order that would put its last axes right.
    orders: Mapping[str, Sequence[int]]
    cure: str

    def undone(self, described: Inputs) -> Inputs:
        def reorder(order: Sequence[int], array: Described) -> Described:
            leading, last = array.shape[: -len(order)], array.shape[-len(order) :]
            if len(last) < len(order):
                return array
            return array._replace(shape=Shape([*leading, *(last[axis] for axis in order)]))

        return described | {
            name: each(functools.partial(reorder, order), described[name])
            for name, order in self.orders.items()
            if name in described
        }


def misplaced_channels(*groups: Sequence[str]) -> list[Misfit]:
    """Suspects each group of inputs in turn of having the other data format."""
    return [
        Misfit(
            dict.fromkeys(names, order),
            f"The channels of {' and '.join(names)} seem not to be where data_format says. It "
            'applies to all maps alike: for PyTorch\'s tensors, give data_format="channels_first".',
        )
        for names in groups
        for order in ((1, 2, 0), (2, 0, 1))
    ]
