"""Lets `tf.vectorized_map` and `tape.jacobian` fold their loop into an op's own batch."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import tensorflow as tf

from tf_roiops._core import library
from tf_roiops._core.sizes import Size, at_least, sizes
from tf_roiops._core.specs import Attributes, Inputs, Spec, decode


class CannotFold(Exception):
    """Leaves a node to TensorFlow's loop."""


@dataclasses.dataclass
class _Item:
    tensor: tf.Tensor
    # Whether it has a first axis for the iterations of the loop.
    stacked: bool


@dataclasses.dataclass
class Loop:
    """A node of an op, or of its gradient or tangent op, that is run `count` times."""

    count: Size
    # The inputs by name, including "grad" or "tangent". Each is an _Item, or a list of them.
    items: dict[str, Any]
    attributes: Attributes
    # The inputs whose gradients are the results, if this is a gradient op.
    gradients: list[str]
    # Calls the node's op once. It returns the output, or the gradients by name.
    run: Callable[[Inputs], Any]

    def varies(self, name: str) -> bool:
        """Whether an input differs between iterations, or has a gradient that does."""
        stacked = (item.stacked for item in tf.nest.flatten(self.items.get(name, [])))
        return name in self.gradients or any(stacked)

    def shared(self, name: str) -> Any:
        """Returns an input that does not vary."""
        return tf.nest.map_structure(lambda item: item.tensor, self.items[name])

    def stacked(self, name: str) -> Any:
        """Returns an input with a first axis for the iterations, repeating it if it has none."""

        def stack(item: _Item) -> tf.Tensor:
            if item.tensor.shape.rank is None:
                raise CannotFold(f"the rank of {name} is not known")
            if item.stacked:
                return item.tensor
            return tf.broadcast_to(item.tensor, [self.count, *_sizes(item.tensor)])

        return tf.nest.map_structure(stack, self.items[name])

    def folded(self, name: str, axis: int = 0) -> Any:
        """Returns an input with the iterations laid end to end along one of its axes."""

        def fold(tensor: tf.Tensor) -> tf.Tensor:
            count, *shape = _sizes(tensor)
            shape[axis] *= count
            return tf.reshape(tf.experimental.numpy.moveaxis(tensor, 0, axis), shape)

        return tf.nest.map_structure(fold, self.stacked(name))

    def unfolded(self, result: Any, axis: int = 0) -> Any:
        def unfold(tensor: tf.Tensor) -> tf.Tensor:
            shape = _sizes(tensor)
            shape[axis : axis + 1] = self.count, shape[axis] // at_least(self.count, 1)
            return tf.experimental.numpy.moveaxis(tf.reshape(tensor, shape), axis, 0)

        return tf.nest.map_structure(unfold, result)


# Returns what `Loop.run` does, with a first axis for the iterations.
Rule: TypeAlias = Callable[[Loop], Any]


def _sizes(tensor: tf.Tensor) -> list[Size]:
    return sizes(tensor, tensor.shape.rank)


def register(spec: Spec, rule: Rule) -> None:
    try:  # TensorFlow's own ops register here too. There is no public way.
        from tensorflow.python.ops.parallel_for import pfor
    except ImportError:  # TensorFlow then runs the op once for each iteration.
        return

    def convert(looped: Any) -> list[Any]:
        node = looped.op
        items = [_Item(x.t, x.is_stacked) for x in looped.inputs]
        inputs, attributes = spec.read_inputs(node, items), spec.read_attributes(node)
        names: list[str] = []
        if node.type == spec.name + "Grad":
            inputs["grad"], names = items[-1], decode(node.get_attr("with_respect_to"))
            attributes |= {"with_respect_to": names, "Tgradients": node.get_attr("Tgradients")}
        elif node.type not in spec.forward_ops:
            inputs["tangent"] = items[-1]

        def run(folded: Inputs) -> Any:
            results = getattr(library.ops, node.type)(**folded, **attributes)
            if not names:
                return results
            return dict(
                zip(
                    names,
                    tf.nest.pack_sequence_as([folded[x] for x in names], results),
                    strict=True,
                )
            )

        count = tf.get_static_value(length := looped.pfor.loop_len_vector)
        loop = Loop(length[0] if count is None else int(count[0]), inputs, attributes, names, run)
        try:
            results = rule(loop)
        except CannotFold as reason:
            raise pfor.ConversionNotImplementedError(str(reason)) from None
        in_order = [results[name] for name in names] if names else results
        return [pfor.wrap(tensor, True) for tensor in tf.nest.flatten(in_order)]

    for name in spec.forward_ops:
        pfor.RegisterPFor(name)(convert)
    for suffix, exists in ("Grad", spec.has_gradient), ("Tangent", spec.has_tangent):
        if exists:
            pfor.RegisterPFor(spec.name + suffix)(convert)
