"""An op's gradients of every order, derived from the roles of its inputs."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from tf_roiops._core import library, tensors, twins
from tf_roiops._core.specs import Attributes, Declared, Inputs, Role, Spec, decode

InOrder: TypeAlias = list[tf.Tensor | None]


@dataclasses.dataclass
class _Node:
    """A node of an op, or of its gradient or tangent op."""

    inputs: Inputs
    attributes: Attributes
    declared: dict[str, Declared]
    # The inputs whose gradients exist and are needed.
    wanted: list[str]

    def in_order(self, gradients: Inputs) -> InOrder:
        blanks = tf.nest.map_structure(lambda _: None, self.inputs)
        return list(tf.nest.flatten([gradients.get(name, blanks[name]) for name in self.inputs]))

    def zeros(self) -> InOrder:
        return self.in_order({name: tf.zeros_like(self.inputs[name]) for name in self.wanted})


@dataclasses.dataclass(frozen=True)
class Gradients:
    spec: Spec
    forward: Callable[[Inputs, Attributes], Any]
    twin: Callable[..., Any]

    def register(self) -> None:
        if self.spec.has_gradient:
            tf.RegisterGradient(self.spec.name)(self._first_order)
            tf.RegisterGradient(self.spec.name + "Grad")(self._second_order)
        else:
            tf.no_gradient(self.spec.name)
        if self.spec.bytes_op:
            tf.RegisterGradient(self.spec.bytes_op)(self._beside_bytes)
        if self.spec.has_tangent:
            tf.RegisterGradient(self.spec.name + "Tangent")(self._of_tangent)

    def _read(self, operation: tf.Operation) -> _Node:
        attributes = self.spec.read_attributes(operation)
        declared = self.spec.declared(attributes)
        # A gradient tape says which inputs it has no use for.
        unwanted = set(getattr(operation, "skip_input_indices", None) or ())
        places = self.spec.read_inputs(operation, range(len(operation.inputs)))
        wanted = [
            name
            for name, place in places.items()
            if declared[name].role is not Role.CONSTANT and set(tf.nest.flatten(place)) - unwanted
        ]
        return _Node(
            self.spec.read_inputs(operation, operation.inputs), attributes, declared, wanted
        )

    def _backward(self, node: _Node, grad: tf.Tensor) -> Inputs:
        """Returns the gradients of the wanted inputs, each shaped as its input is."""
        apart = [name for name in node.wanted if node.declared[name].gradient_apart]
        together = [name for name in node.wanted if name not in apart]
        results: Inputs = {}
        for names in filter(None, [together, *([name] for name in apart)]):
            like = [node.inputs[name] for name in names]
            types = [tensor.dtype for tensor in tf.nest.flatten(like)]
            flat = getattr(library.ops, self.spec.name + "Grad")(
                **node.inputs, **node.attributes, grad=grad, with_respect_to=names, Tgradients=types
            )
            results.update(zip(names, tf.nest.pack_sequence_as(like, flat), strict=True))
        return results

    def _first_order(self, operation: tf.Operation, grad: tf.Tensor, *_: Any) -> InOrder:
        node = self._read(operation)
        return node.in_order(self._backward(node, tf.convert_to_tensor(grad)))

    def _beside_bytes(self, operation: tf.Operation, grad: tf.Tensor) -> InOrder:
        """A map of bytes has no gradient. Those of the other inputs read a float32 copy of it."""
        node, first = self._read(operation), self.spec.first_input
        node.wanted = [name for name in node.wanted if name != first]
        if node.wanted:
            node.inputs[first] = tensors.bytes_to_floats(node.inputs[first])
        return node.in_order(self._backward(node, tf.convert_to_tensor(grad)))

    def _second_order(self, operation: tf.Operation, *upstream: tf.Tensor) -> InOrder:
        node, grad = self._read(operation), operation.inputs[-1]
        names = decode(operation.get_attr("with_respect_to"))
        dense = [tf.convert_to_tensor(tensor) for tensor in upstream]
        roles = {node.declared[name].role for name in names}
        if roles == {Role.SELECTED} and node.wanted in ([], names):
            tangent_op = getattr(library.ops, self.spec.name + "Tangent")
            return [*node.zeros(), tangent_op(**node.inputs, **node.attributes, tangent=dense[0])]
        rule = self._by_linearity if roles == {Role.LINEAR} else self._by_twin
        return rule(node, grad, names, dense)

    def _of_tangent(self, operation: tf.Operation, grad: tf.Tensor) -> InOrder:
        """A maximum is linear once its winners are known, and they do not move with its input."""
        node = self._read(operation)
        selecting = self.spec.first_input
        spread = self._backward(
            dataclasses.replace(node, wanted=[selecting]), tf.convert_to_tensor(grad)
        )
        return [*node.zeros(), spread[selecting]]

    def _by_linearity(
        self, node: _Node, grad: tf.Tensor, names: Sequence[str], upstream: Sequence[tf.Tensor]
    ) -> InOrder:
        """Where the op is linear in x, <u, gradient of x> is <grad, op with u in place of x>."""
        replacements = tf.nest.pack_sequence_as([node.inputs[name] for name in names], upstream)
        total: Inputs = {}
        outputs = []
        for name, replacement in zip(names, replacements, strict=True):
            swapped = dataclasses.replace(
                node,
                inputs={**node.inputs, name: replacement},
                wanted=[other for other in node.wanted if other != name],
            )
            outputs.append(tf.nest.flatten(self.forward(swapped.inputs, node.attributes))[0])
            for other, part in self._backward(swapped, grad).items():
                total[other] = (
                    tf.nest.map_structure(tf.add, total[other], part) if other in total else part
                )
        return [*node.in_order(total), tf.add_n(outputs)]

    def _by_twin(
        self, node: _Node, grad: tf.Tensor, names: Sequence[str], upstream: Sequence[tf.Tensor]
    ) -> InOrder:
        """No kernel has these terms, but TensorFlow can differentiate stock ops twice."""
        sources = {
            name: value
            for name, value in node.inputs.items()
            if node.declared[name].role is not Role.CONSTANT
        }
        # Each argument gets a copy. Otherwise a tensor that is given for two arguments would
        # receive the sum of both gradients twice.
        sources, grad = tf.nest.map_structure(tf.identity, (sources, grad))
        zero = tf.UnconnectedGradients.ZERO
        with tf.GradientTape() as outer:
            outer.watch((sources, grad))
            with tf.GradientTape() as inner:
                inner.watch(sources)
                results = twins.run_for_derivatives(
                    self.twin, node.inputs | sources, node.attributes
                )
                output = tf.cast(tf.nest.flatten(results)[0], grad.dtype)
            first = inner.gradient(output, [sources[name] for name in names], grad, zero)
        second, of_grad = outer.gradient(tf.nest.flatten(first), (sources, grad), upstream, zero)
        return [*node.in_order(second), of_grad]
