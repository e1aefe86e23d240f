"""Lets a graph of TensorFlow ops hold a node of ONNX's own, until it is converted."""

import json
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

# An op that takes any inputs, and that no graph optimiser folds or looks into. It never runs.
CARRIER = "PyFunc"


def onnx_node(
    kind: str, inputs: Sequence[tf.Tensor], shape: Sequence[int | None], **attributes: Any
) -> tf.Tensor:
    """Returns the node's one result, which has `shape` and the type of the first input."""
    token = json.dumps([kind, attributes])
    (result,) = tf.raw_ops.PyFunc(input=inputs, token=token, Tout=[inputs[0].dtype])
    result.set_shape(shape)
    return result


def unpack(graph: Any, node: Any, *_: Any) -> None:
    """Makes tf2onnx's node for a carrier the node that it carries."""
    node.type, attributes = json.loads(node.attr["token"].s)
    node.attr.clear()
    for name, value in attributes.items():
        node.set_attr(name, value)
