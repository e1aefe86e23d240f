"""Teaches tf2onnx the native ops: each node is traced as stock ops, converted, and put in place."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensorflow as tf
from tf2onnx import handler, tf_loader, tfonnx, utils
from tf2onnx.onnx_opset.controlflow import inline_subgraph

from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.onnx import nodes
from tf_roiops._core.specs import Attributes, Inputs, Spec, decode


def _replace(op: NativeOp, graph: Any, node: Any, **_: Any) -> None:
    # tf2onnx has a graph of its own open in this thread, under which no function can be frozen.
    with ThreadPoolExecutor(1) as fresh:
        opset = nodes.FINAL_OPSET.get() or graph.opset
        part, placeholders = fresh.submit(_converted, op, graph, node, opset).result()
    binding = dict(zip(placeholders, node.input, strict=True))
    results = inline_subgraph(graph, part, utils.make_name("roiops"), binding)
    outputs = list(zip(node.output, node.output_shapes, node.output_dtypes, strict=True))
    graph.remove_node(node.name)
    for result, (name, shape, dtype) in zip(results, outputs, strict=True):
        shapes = None if shape is None else [shape]
        graph.make_node("Identity", [result], outputs=[name], shapes=shapes, dtypes=[dtype])


def _converted(op: NativeOp, graph: Any, node: Any, opset: int) -> tuple[Any, list[str]]:
    """Returns a converted graph that does the node's work, and the names of its inputs."""
    attributes: Attributes = {x: decode(node.get_attr_value(x)) for x in op.spec.attributes}
    attributes |= {x: bool(attributes[x]) for x in op.spec.flags}

    def stock_ops(*flat: tf.Tensor) -> Any:
        # The bodies of loops keep their names when they are put in place.
        with tf.name_scope(utils.make_name(op.spec.name)):
            return op.trace_for_onnx(_named(op.spec, node, flat), attributes, opset)

    specs = [_spec_of(graph, name) for name in node.input]
    function = tf.function(stock_ops, autograph=False).get_concrete_function(*specs)
    inputs, outputs = ([x.name for x in side] for side in (function.inputs, function.outputs))
    with tf.device("/cpu:0"):
        frozen = tf_loader.from_function(function, inputs, outputs)
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(frozen, name="")
        carried = (x.outputs[0] for x in function.graph.get_operations() if x.type == nodes.CARRIER)
        shapes = {x.name: x.shape.as_list() for x in carried}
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
    stated = {x: node.get_attr_value(x) for x in filter(None, spec.inputs.values())}
    lengths = {x: n if isinstance(n, int) else len(n) for x, n in stated.items() if n is not None}
    # tf2onnx drops attributes that it knows by name, such as Tindices. That list is what is left.
    rest = len(flat) - sum(lengths.get(x, 0) if x else 1 for x in spec.inputs.values())
    return spec.name_inputs(flat, lambda attribute: lengths.get(attribute, rest))


for _op in NativeOp.ALL:
    for _name in _op.spec.forward_ops:
        handler.tf_op(_name).register_compat_handler(functools.partial(_replace, _op), 1)
