"""Calls the native ops, and gives TensorFlow their gradients."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops import _devices, _library
from tf_roiops._portable import twin
from tf_roiops._portable.mode import is_portable
from tf_roiops._tracing import stand_in, trace_shape

# A value is a tensor or, for the pyramid and for optional inputs, a list of them.
Inputs = dict[str, Any]
Attributes = dict[str, Any]

_DIFFERENTIABLE = ("features", "offsets", "mask", "filters")


@dataclasses.dataclass(frozen=True)
class NativeOp:
    """An op of cc/ops/ops.cc, with its gradient op."""

    name: str
    # In order. The value is the attribute that says how long a list input is, or None.
    inputs: dict[str, str | None]
    attributes: tuple[str, ...]

    def __post_init__(self) -> None:
        tf.RegisterGradient(self.name)(self._first_order)
        tf.RegisterGradient(self.name + "Grad")(self._second_order)

    # AutoGraph cannot read the source of a loaded op's wrapper, and would warn of it.
    @tf.autograph.experimental.do_not_convert
    def __call__(
        self, inputs: Inputs, attributes: Attributes, name: str | None = None
    ) -> tf.Tensor:
        if is_portable():
            shape = self.output_shape(inputs, attributes)
            with tf.name_scope(name or self.name.removeprefix("Roiops")) as scope:
                output = twin(self.name, inputs, attributes)
                output.set_shape(shape)
                return tf.identity(output, name=scope)
        _devices.warn_once_of_unused_gpu()
        try:
            return getattr(_library.ops, self.name)(**inputs, **attributes, name=name)
        except tf.errors.InvalidArgumentError:
            # Eager calls skip shape inference. Run it now, so that a mistake in shapes or options
            # is the same ValueError as under tracing.
            self.output_shape(inputs, attributes)
            raise

    def output_shape(self, inputs: Inputs, attributes: Attributes) -> tf.TensorShape:
        """Runs the op's checks on what is known of the inputs, and leaves no node behind."""

        def call() -> tf.Tensor:
            stand_ins = tf.nest.map_structure(lambda x: stand_in(x.shape, x.dtype), inputs)
            return getattr(_library.ops, self.name)(**stand_ins, **attributes)

        return trace_shape(call)

    def gradients(
        self, inputs: Inputs, attributes: Attributes, grad: tf.Tensor, wanted: Sequence[str]
    ) -> Inputs:
        """Returns the gradients of the `wanted` inputs, each shaped as its input is."""
        results: Inputs = {}
        # The filters' gradient shares no work with the others. As a node of its own, it can be
        # pruned from a graph that does not use it.
        for names in ([n for n in wanted if n != "filters"], [n for n in wanted if n == "filters"]):
            like = [inputs[name] for name in names]
            if types := [tensor.dtype for tensor in tf.nest.flatten(like)]:
                flat = getattr(_library.ops, self.name + "Grad")(
                    **inputs, **attributes, grad=grad, with_respect_to=names, Tgradients=types
                )
                results.update(zip(names, tf.nest.pack_sequence_as(like, flat), strict=True))
        return results

    def read_node(self, node: tf.Operation, values: Sequence[Any]) -> Inputs:
        """Names `values`, which stand for a node's inputs one for one."""
        remaining = iter(values)
        inputs: Inputs = {}
        for name, length_attribute in self.inputs.items():
            if length_attribute is None:
                inputs[name] = next(remaining)
            else:
                length = node.get_attr(length_attribute)
                count = length if isinstance(length, int) else len(length)
                inputs[name] = [next(remaining) for _ in range(count)]
        return inputs

    def read_attributes(self, node: tf.Operation) -> Attributes:
        return {name: _decode(node.get_attr(name)) for name in self.attributes}

    def _wanted(self, node: tf.Operation) -> list[str]:
        # A gradient tape says which inputs it has no use for.
        unwanted = set(getattr(node, "skip_input_indices", None) or ())
        places = self.read_node(node, range(len(node.inputs)))
        return [
            name
            for name in _DIFFERENTIABLE
            if set(tf.nest.flatten(places.get(name, []))) - unwanted
        ]

    def _in_order(self, inputs: Inputs, gradients: Inputs) -> list[tf.Tensor | None]:
        blanks = tf.nest.map_structure(lambda _: None, inputs)
        return list(tf.nest.flatten([gradients.get(name, blanks[name]) for name in self.inputs]))

    def _first_order(self, node: tf.Operation, grad: tf.Tensor) -> list[tf.Tensor | None]:
        inputs = self.read_node(node, node.inputs)
        gradients = self.gradients(
            inputs, self.read_attributes(node), tf.convert_to_tensor(grad), self._wanted(node)
        )
        return self._in_order(inputs, gradients)

    def _second_order(self, node: tf.Operation, *upstream: tf.Tensor) -> list[tf.Tensor | None]:
        """Where the op is linear in x, <u, gradient of x> is <grad, op with u in place of x>."""
        inputs, attributes = self.read_node(node, node.inputs), self.read_attributes(node)
        grad, names = node.inputs[-1], _decode(node.get_attr("with_respect_to"))
        dense = [tf.convert_to_tensor(tensor) for tensor in upstream]
        if "offsets" in names or self.name == "RoiopsRoiPool" or attributes.get("mode") == "max":
            return self._second_order_of_twin(inputs, attributes, grad, names, dense)
        replacements = tf.nest.pack_sequence_as([inputs[name] for name in names], dense)
        total: Inputs = {}
        outputs = []
        for name, replacement in zip(names, replacements, strict=True):
            swapped = {**inputs, name: replacement}
            outputs.append(self(swapped, attributes))
            others = [other for other in self._wanted(node) if other != name]
            for other, part in self.gradients(swapped, attributes, grad, others).items():
                total[other] = (
                    tf.nest.map_structure(tf.add, total[other], part) if other in total else part
                )
        return [*self._in_order(inputs, total), tf.add_n(outputs)]

    def _second_order_of_twin(
        self,
        inputs: Inputs,
        attributes: Attributes,
        grad: tf.Tensor,
        names: Sequence[str],
        upstream: Sequence[tf.Tensor],
    ) -> list[tf.Tensor | None]:
        """No kernel has these terms, but TensorFlow can differentiate stock ops twice."""
        # Copies, so that a tensor given for two arguments does not get both gradients twice.
        sources = {name: inputs[name] for name in _DIFFERENTIABLE if name in inputs}
        sources, grad = tf.nest.map_structure(tf.identity, (sources, grad))
        zero = tf.UnconnectedGradients.ZERO
        with tf.GradientTape() as outer:
            outer.watch((sources, grad))
            with tf.GradientTape() as inner:
                inner.watch(sources)
                output = twin(self.name, inputs | sources, attributes)
            first = inner.gradient(output, [sources[name] for name in names], grad, zero)
        second, of_grad = outer.gradient(tf.nest.flatten(first), (sources, grad), upstream, zero)
        return [*self._in_order(inputs, second), of_grad]


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value
