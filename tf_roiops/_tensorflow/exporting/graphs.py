"""Edits a copy of a traced function. The user's own traces are never changed."""

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

# A concrete function from a flat list of tensors to another.
Concrete: TypeAlias = Any
Graph: TypeAlias = Any
Node: TypeAlias = Any

CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def trace(function: Callable[..., Any], specs: Sequence[tf.TensorSpec]) -> Concrete:
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def specs_of(function: Concrete) -> list[tf.TensorSpec]:
    return [tf.TensorSpec(x.shape, x.dtype) for x in function.structured_input_signature[0]]


def nodes(graph: Graph) -> Iterator[Node]:
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def callees(node: Node) -> Iterator[Any]:
    """Yields the attributes that name a function, such as a loop's body."""
    for value in node.attr.values():
        yield from [value.func] if value.HasField("func") else value.list.func


def functions_run_by(starts: Sequence[Node], graph: Graph) -> dict[str, Any]:
    """Returns, by name, the functions that these nodes call, directly or not."""
    library = {x.signature.name: x for x in graph.library.function}
    found, waiting = {}, list(starts)
    while waiting:
        node = waiting.pop()
        for name in node.op, *(x.name for x in callees(node)):
            if name in library and name not in found:
                found[name] = library[name]
                waiting += library[name].node_def
    return found


def definition(node: Node) -> Any:
    return tf.compat.v1.get_default_graph().op_def_for_type(node.op)


def results_of(node: Node) -> list[tuple[str, int]]:
    """Returns each result's name in a function, as `node:output:index`, and its type."""
    results = []
    for output in definition(node).output_arg:
        if output.type_list_attr:
            types = node.attr[output.type_list_attr].list.type
        else:
            count = node.attr[output.number_attr].i if output.number_attr else 1
            types = [output.type or node.attr[output.type_attr].type] * count
        results += [(f"{node.name}:{output.name}:{i}", x) for i, x in enumerate(types)]
    return results


class Body:
    """The top level of a graph, or one function of its library."""

    def __init__(self, graph: Graph, function: Any = None) -> None:
        self._graph, self._function = graph, function
        stored = graph.node if function is None else function.node_def
        self.nodes: dict[str, Node] = {x.name: x for x in stored}
        self.is_changed = False

    @functools.cached_property
    def is_nested(self) -> bool:
        """Whether a loop or a branch runs this function."""
        control = [x for x in nodes(self._graph) if x.op not in CALLS and list(callees(x))]
        inside = functions_run_by(control, self._graph)
        return self._function is not None and self._function.signature.name in inside

    def producer(self, tensor: str) -> Node | None:
        return self.nodes.get(tensor.partition(":")[0])

    def spec(self, tensor: str) -> tf.TensorSpec:
        if (node := self.producer(tensor)) is None:
            given = [(x.name, x.type) for x in self._function.signature.input_arg]
            shapes = self._function.attr.get("_input_shapes")
        else:
            given, shapes = results_of(node), node.attr.get("_output_shapes")
        if self._function is None:
            index = int(tensor.partition(":")[2] or 0)
        else:
            index = [name for name, _ in given].index(tensor)
        shape = shapes.list.shape[index] if shapes and shapes.list.shape else None
        return tf.TensorSpec(tf.TensorShape(shape), given[index][1])

    def replace(
        self, node: Node, code: Callable[..., Any], inputs: Sequence[str] | None = None
    ) -> None:
        """Makes a node a call of `code`, on its own inputs or on others. It keeps its name."""
        waits = [x for x in node.input if x.startswith("^")]
        inputs = list(node.input[: len(node.input) - len(waits)] if inputs is None else inputs)
        traced = trace(code, list(map(self.spec, inputs)))
        if self._function is not None:
            self._rename(
                {x: f"{node.name}:output:{i}" for i, (x, _) in enumerate(results_of(node))}
            )
        for name in set(node.attr) - {"_output_shapes"}:
            del node.attr[name]
        node.input[:] = inputs + waits
        make_call(self._graph, node, traced)
        self.is_changed = True

    def _rename(self, tensors: dict[str, str]) -> None:
        for user in self._function.node_def:
            user.input[:] = [tensors.get(x, x) for x in user.input]
        for name, tensor in list(self._function.ret.items()):
            self._function.ret[name] = tensors.get(tensor, tensor)


def make_call(graph: Graph, node: Node, traced: Concrete) -> None:
    """Takes a node that has only its name and its inputs."""
    known = {x.signature.name for x in graph.library.function}
    traced.add_to_graph(holder := tf.Graph())
    needed = holder.as_graph_def(add_shapes=True).library.function
    graph.library.function.extend(x for x in needed if x.signature.name not in known)
    node.op = CALLS[traced.function_def.signature.is_stateful]
    node.ClearField("experimental_type")
    node.attr["f"].func.name = traced.function_def.signature.name
    for name, tensors in ("Tin", traced.inputs), ("Tout", traced.outputs):
        node.attr[name].list.type.extend(x.dtype.as_datatype_enum for x in tensors)


# Looks at one node, and may change the body around it.
Rule: TypeAlias = Callable[[Body, Node], None]


def rewritten(function: Concrete, rules: Sequence[Rule]) -> Concrete:
    """Each rule also sees what the earlier ones put in. Returns `function` if none applies."""
    graph, is_changed = function.graph.as_graph_def(add_shapes=True), False
    for rule in rules:
        for body in [Body(graph), *(Body(graph, x) for x in graph.library.function)]:
            for node in body.nodes.values():
                rule(body, node)
            is_changed |= body.is_changed
    return from_graph(graph, function) if is_changed else function


def from_graph(
    graph: Graph,
    original: Concrete,
    more_inputs: Sequence[tf.TensorSpec] = (),
    more_outputs: Sequence[str] = (),
) -> Concrete:
    """Makes a function of an edited copy of `original`'s graph. They share their variables.

    Each of `more_inputs` has the name of a placeholder that the edit added.
    """
    from tensorflow.python.eager.polymorphic_function import atomic_function

    _rename_functions(graph)
    types = {x.name: x.attr["dtype"].type for x in graph.node if x.op == "Placeholder"}
    count = len(specs_of(original))
    names = [x.op.name for x in original.inputs]
    names[count:count] = [x.name for x in more_inputs]

    def call(*arguments: tf.Tensor) -> list[tf.Tensor]:
        given = zip(names, [*arguments, *original.captured_inputs], strict=True)
        # A small tensor that was captured is an input in name, but a constant in the graph.
        binding = {f"{x}:0": _as_type(value, types[x]) for x, value in given if x in types}
        wanted = [*(x.name for x in original.outputs), *more_outputs]
        results = tf.graph_util.import_graph_def(graph, binding, wanted, name="")
        for variable in original.variables:
            tf.compat.v1.get_default_graph().watch_variable(variable)
        for result, output in zip(results, original.outputs, strict=False):
            result.set_shape(output.shape)
        return list(results)

    specs = [tf.TensorSpec(x.shape, types[x.op.name]) for x in original.inputs[:count]]
    edited = trace(call, specs + [tf.TensorSpec(x.shape, x.dtype) for x in more_inputs])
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
        for callee in callees(node):
            callee.name = names.get(callee.name, callee.name)
    graph.library.ClearField("gradient")
