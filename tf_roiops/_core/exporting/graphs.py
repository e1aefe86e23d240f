"""Edits a copy of a traced function. The user's own traces are never changed."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import atomic_function

# A concrete function from a flat list of tensors to another, whose work lies in its library.
Concrete: TypeAlias = Any
Graph: TypeAlias = Any
Node: TypeAlias = Any


def trace(function: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> Concrete:
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def specs_of(function: Concrete) -> list[tf.TensorSpec]:
    return [tf.TensorSpec(x.shape, x.dtype) for x in function.structured_input_signature[0]]


def nodes(graph: Graph) -> Iterator[Node]:
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


class Body:
    """One function of a graph's library. A tensor is named as `node:output:index`."""

    def __init__(self, graph: Graph, function: Any) -> None:
        self._graph, self._function = graph, function
        self.nodes: dict[str, Node] = {x.name: x for x in function.node_def}
        self.is_changed = False

    def producer(self, tensor: str) -> Node | None:
        return self.nodes.get(tensor.partition(":")[0])

    def call(
        self, beside: Node, code: Callable[..., tf.Tensor], inputs: Sequence[str], dtype: tf.DType
    ) -> str:
        """Adds a node that runs `code` on tensors of one type, and returns its result."""
        traced = trace(code, [tf.TensorSpec(None, dtype)] * len(inputs))
        self._graph.library.function.append(traced.function_def)
        node = self._function.node_def.add(
            name=f"{beside.name}/rewritten_{len(self._function.node_def)}",
            op="StatefulPartitionedCall"
            if traced.function_def.signature.is_stateful
            else "PartitionedCall",
            input=inputs,
        )
        node.attr["f"].func.name = traced.function_def.signature.name
        node.attr["Tin"].list.type.extend([dtype.as_datatype_enum] * len(inputs))
        node.attr["Tout"].list.type.append(traced.outputs[0].dtype.as_datatype_enum)
        self.is_changed = True
        return f"{node.name}:output:0"

    def replace(
        self, node: Node, code: Callable[..., tf.Tensor], inputs: Sequence[str], dtype: tf.DType
    ) -> None:
        """Gives the users of a node's one result that of `code`. Converters drop the node."""
        result, old = self.call(node, code, inputs, dtype), f"{node.name}:"
        self._function.node_def[-1].attr["_output_shapes"].CopyFrom(node.attr["_output_shapes"])
        for user in self._function.node_def:
            for index, tensor in enumerate(user.input):
                if tensor.startswith(old):
                    user.input[index] = result
        for name, tensor in list(self._function.ret.items()):
            if tensor.startswith(old):
                self._function.ret[name] = result


# Looks at one node, and may change the body around it.
Rule: TypeAlias = Callable[[Body, Node], None]


def rewritten(function: Concrete, rules: Sequence[Rule]) -> Concrete:
    """Returns `function` itself if no rule applies."""
    graph = function.graph.as_graph_def(add_shapes=True)
    bodies = [Body(graph, x) for x in graph.library.function]
    for rule in rules:
        for body in bodies:
            for node in body.nodes.values():
                rule(body, node)
    return from_graph(graph, function) if any(x.is_changed for x in bodies) else function


def from_graph(graph: Graph, original: Concrete) -> Concrete:
    """Makes a function of an edited copy of `original`'s graph. They share their variables."""
    _rename_functions(graph)
    types = {x.name: x.attr["dtype"].type for x in graph.node if x.op == "Placeholder"}

    def call(*arguments: tf.Tensor) -> list[tf.Tensor]:
        given = zip(original.inputs, [*arguments, *original.captured_inputs], strict=True)
        # A small tensor that was captured is an input in name, but a constant in the graph.
        binding = {
            x.name: _as_type(value, types[x.op.name]) for x, value in given if x.op.name in types
        }
        wanted = [x.name for x in original.outputs]
        results = tf.graph_util.import_graph_def(graph, binding, wanted, name="")
        for variable in original.variables:
            tf.compat.v1.get_default_graph().watch_variable(variable)
        for result, output in zip(results, original.outputs, strict=True):
            result.set_shape(output.shape)
        return list(results)

    inputs = original.inputs[: len(specs_of(original))]
    edited = trace(call, [tf.TensorSpec(x.shape, tf.as_dtype(types[x.op.name])) for x in inputs])
    # An import only lists its functions in the graph. These can run for as long as they are held.
    edited.graph.runnable = [
        atomic_function.from_function_def(x, None) for x in graph.library.function
    ]
    return edited


def _as_type(value: tf.Tensor, dtype: int) -> tf.Tensor:
    captured = tf.compat.v1.get_default_graph().capture(value)
    return captured if captured.dtype == dtype else tf.cast(captured, dtype)


def _rename_functions(graph: Graph) -> None:
    """TensorFlow keeps one function for each name, and already has the unedited ones."""
    names = {x.signature.name: f"edited_{uuid.uuid4().hex}" for x in graph.library.function}
    for function in graph.library.function:
        function.signature.name = names[function.signature.name]
    for node in nodes(graph):
        node.op = names.get(node.op, node.op)
        for value in node.attr.values():
            for callee in [value.func] if value.HasField("func") else value.list.func:
                callee.name = names.get(callee.name, callee.name)
    graph.library.ClearField("gradient")
