"""Recognises tensors in another library's layout, so that an error can name the cure."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from tf_roiops._core.specs import Inputs


class Misfit(NamedTuple):
    """A likely mistake in layout. It is named if, without it, the op would take the shapes."""

    # For each input concerned, the order that would put its last axes right.
    orders: Mapping[str, Sequence[int]]
    cure: str

    def undone(self, inputs: Inputs) -> Inputs:
        def reorder(order: Sequence[int], tensor: tf.Tensor) -> tf.TensorSpec:
            shape = tensor.shape
            if (shape.rank or 0) >= len(order):
                last = shape[-len(order) :]
                shape = shape[: -len(order)].concatenate([last[axis] for axis in order])
            return tf.TensorSpec(shape, tensor.dtype)

        return inputs | {
            name: tf.nest.map_structure(functools.partial(reorder, order), inputs[name])
            for name, order in self.orders.items()
            if name in inputs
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
