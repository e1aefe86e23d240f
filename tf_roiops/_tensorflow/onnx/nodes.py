"""Lets a graph of TensorFlow ops hold a node of ONNX's own, until it is converted."""

import contextlib
import contextvars
import json
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._tensorflow.sizes import sizes

# An op that takes any inputs, and that no graph optimiser folds or looks into. It never runs.
CARRIER = "PyFunc"
# The opset that the file will state, while tf2onnx works on an earlier one.
FINAL_OPSET: contextvars.ContextVar[int | None] = contextvars.ContextVar("opset", default=None)


@contextlib.contextmanager
def for_opset(opset: int) -> Iterator[None]:
    token = FINAL_OPSET.set(opset)
    try:
        yield
    finally:
        FINAL_OPSET.reset(token)


def runtime_version() -> tuple[int, ...]:
    """Returns the major and minor version of the ONNX Runtime that will check the file."""
    import onnxruntime

    return tuple(map(int, onnxruntime.__version__.split(".")[:2]))


def at_least_one_pixel(maps: tf.Tensor) -> tf.Tensor:
    """Gives an empty map a pixel of zeros, since ONNX's nodes read it. Its channels are first."""
    if all(maps.shape[2:]):
        return maps
    missing = [tf.cast(tf.equal(side, 0), tf.int32) for side in sizes(maps)[2:]]
    padded = tf.pad(maps, [[0, 0], [0, 0], *([0, count] for count in missing)])
    padded.set_shape([*maps.shape[:2], *[None] * len(missing)])
    return padded


def onnx_node(
    kind: str,
    inputs: Sequence[tf.Tensor],
    shape: Sequence[int | None],
    dtype: tf.DType | None = None,
    **attributes: Any,
) -> tf.Tensor:
    """Returns the node's one result, which has `shape`, and `dtype` or the first input's type."""
    token = json.dumps([kind, attributes])
    (result,) = tf.raw_ops.PyFunc(input=inputs, token=token, Tout=[dtype or inputs[0].dtype])
    result.set_shape(shape)
    return result


def unpack(graph: Any, node: Any, *_: Any) -> None:
    """Makes tf2onnx's node for a carrier the node that it carries."""
    node.type, attributes = json.loads(node.attr["token"].s)
    node.attr.clear()
    for name, value in attributes.items():
        node.set_attr(name, value)
