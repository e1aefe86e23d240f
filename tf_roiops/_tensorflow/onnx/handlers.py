"""Teaches tf2onnx the native ops: each node is traced as stock ops, converted, and put in place."""

import contextvars
import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensorflow as tf
from tf2onnx import handler, tf_loader, tfonnx, utils

from tf_roiops._core.specs import Attributes, Call, Inputs, Spec
from tf_roiops._tensorflow import forms
from tf_roiops._tensorflow.nodes import decode, name_inputs
from tf_roiops._tensorflow.onnx import nodes, stock_ops  # noqa: F401


def _replace(spec: Spec, graph: Any, node: Any, **_: Any) -> None:
    # tf2onnx has a graph of its own open in this thread, under which no function can be frozen.
    with ThreadPoolExecutor(1) as fresh:
        opset = nodes.FINAL_OPSET.get() or graph.opset
        convert = functools.partial(_converted, spec, graph, node, opset)
        part, placeholders = fresh.submit(contextvars.copy_context().run, convert).result()
    results = _put_in(graph, part, dict(zip(placeholders, node.input, strict=True)))
    outputs = list(zip(node.output, node.output_shapes, node.output_dtypes, strict=True))
    graph.remove_node(node.name)
    for result, (name, shape, dtype) in zip(results, outputs, strict=True):
        shapes = None if shape is None else [shape]
        graph.make_node("Identity", [result], outputs=[name], shapes=shapes, dtypes=[dtype])


def _put_in(graph: Any, part: Any, binding: dict[str, str]) -> list[str]:
    """Moves a part's nodes into the graph, and returns its outputs. Their names must be unique.

    tf2onnx's own `inline_subgraph` renames them, in time that grows with their square.
    """
    for node in part.get_nodes():
        if node.is_graph_input():
            node.type, node.input = "Identity", [binding[node.output[0]]]
        shapes, dtypes, bodies = node.output_shapes, node.output_dtypes, node.get_body_graphs()
        node.graph = graph
        for name, body in (bodies or {}).items():
            node.set_body_graph_as_attr(name, body)
        graph._output_shapes.update(zip(node.output, shapes, strict=True))
        graph._dtypes.update(zip(node.output, dtypes, strict=True))
    graph.reset_nodes(graph.get_nodes() + part.get_nodes())
    return list(part.outputs)


def _converted(spec: Spec, graph: Any, node: Any, opset: int) -> tuple[Any, list[str]]:
    """Returns a converted graph that does the node's work, and the names of its inputs."""
    attributes: Attributes = {x: decode(node.get_attr_value(x)) for x in spec.attributes}
    attributes |= {x: bool(attributes[x]) for x, kind in spec.attributes.items() if kind == "bool"}
    scope = utils.make_name(spec.name)

    def replacement(*flat: tf.Tensor) -> Any:
        with tf.name_scope(scope):  # This makes the names in the bodies of loops unique.
            return forms.for_onnx(Call(spec, _named(spec, node, flat), attributes), opset)

    specs = [_spec_of(graph, name) for name in node.input]
    function = tf.function(replacement, autograph=False).get_concrete_function(*specs)
    inputs, outputs = ([x.name for x in side] for side in (function.inputs, function.outputs))
    with tf.device("/cpu:0"):
        frozen = tf_loader.from_function(function, inputs, outputs)
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(frozen, name=scope)
        inputs, outputs = ([f"{scope}/{name}" for name in side] for side in (inputs, outputs))
        carried = (x.outputs[0] for x in function.graph.get_operations() if x.type == nodes.CARRIER)
        shapes = {f"{scope}/{x.name}": x.shape.as_list() for x in carried}
        # In steps, since process_tf_graph would forget the bodies of the model's own loops.
        main, bodies = tfonnx.graphs_from_tf(imported, inputs, outputs, shapes)
        for each in main, *bodies:
            each.set_config(None, graph.opset, None)
        carriers: dict[str, Any] = {nodes.CARRIER: (nodes.unpack, [])}
        part = tfonnx.process_graphs(main, bodies, carriers, [], [], False, None, None, None)
    return part, inputs


def _spec_of(graph: Any, name: str) -> tf.TensorSpec:
    shape = graph.get_shape(name)
    known = None if shape is None else [None if size in (None, -1) else size for size in shape]
    return tf.TensorSpec(known, utils.map_onnx_to_numpy_type(graph.get_dtype(name)))


def _named(spec: Spec, node: Any, flat: tuple[tf.Tensor, ...]) -> Inputs:
    lists = [operand.list_attribute for operand in spec.inputs.values()]
    stated = {x: node.get_attr_value(x) for x in filter(None, lists)}
    lengths = {x: n if isinstance(n, int) else len(n) for x, n in stated.items() if n is not None}
    # tf2onnx drops attributes that it knows by name, such as Tindices. That list is what is left.
    rest = len(flat) - sum(lengths.get(x, 0) if x else 1 for x in lists)
    return name_inputs(spec, flat, lambda attribute: lengths.get(attribute, rest))


for _name, (_op, _) in forms.by_name().items():
    handler.tf_op(_name).register_compat_handler(functools.partial(_replace, _op.spec), 1)
