"""Makes the 16-bit arithmetic of mixed precision float32, which every runtime has."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tf_roiops._tensorflow.exporting import graphs
from tf_roiops._tensorflow.exporting.graphs import Concrete, Graph, Node

_FLOAT32, _FLOAT16, _BFLOAT16 = (x.as_datatype_enum for x in (tf.float32, tf.float16, tf.bfloat16))


def widen(graph: Graph, variables: Sequence[tf.Variable], was_mixed: bool) -> None:
    """Leaves alone a model that has 16-bit weights, or that chose float16 without a policy."""
    narrow = {_BFLOAT16}
    if was_mixed or any(map(_rounds_a_weight, graphs.nodes(graph))):
        narrow.add(_FLOAT16)
    narrow &= _types_in(graph)
    if not narrow or any(x.dtype.as_datatype_enum in narrow for x in variables):
        return
    for node in graphs.nodes(graph):
        _widen(node, narrow)
    for each in graph.library.function:
        for argument in *each.signature.input_arg, *each.signature.output_arg:
            if argument.type in narrow:
                argument.type = _FLOAT32


def has_float16(function: Concrete) -> bool:
    return _FLOAT16 in _types_in(function.graph.as_graph_def())


def _types_in(graph: Graph) -> set[int]:
    values = (value for node in graphs.nodes(graph) for value in node.attr.values())
    return {dtype for value in values for dtype in (value.type, *value.list.type)}


def _rounds_a_weight(node: Node) -> bool:
    """That is how a mixed policy shows inside a `tf.function`."""
    return node.op == "Cast" and node.attr["DstT"].type == _FLOAT16 and "ReadVar" in node.input[0]


def _widen(node: Node, narrow: set[int]) -> None:
    node.ClearField("experimental_type")
    for value in node.attr.values():
        if value.type in narrow:
            value.type = _FLOAT32
        elif value.tensor.dtype in narrow:
            value.tensor.CopyFrom(
                tf.make_tensor_proto(tf.make_ndarray(value.tensor).astype(np.float32))
            )
        for index, dtype in enumerate(value.list.type):
            if dtype in narrow:
                value.list.type[index] = _FLOAT32
