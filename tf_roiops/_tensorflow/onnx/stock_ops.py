"""Mends the stock ops that tf2onnx converts wrongly, in every graph that this process converts."""

from typing import Any

from onnx import TensorProto
from tf2onnx import handler
from tf2onnx.onnx_opset import controlflow, tensor

from tf_roiops._tensorflow.onnx.nodes import FINAL_OPSET

_FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
# ONNX Runtime ranks these as they are.
_RANKED = (TensorProto.INT32, TensorProto.INT64, TensorProto.DOUBLE)


def _select(graph: Any, node: Any, **options: Any) -> None:
    """tf2onnx would write products and a sum, which let a NaN through from the other branch."""
    if graph.get_dtype(node.output[0]) in _FLOATS:
        node.set_attr("handles_nan", True)
    controlflow.Select.version_9(graph, node, **options)
    node.attr.pop("handles_nan", None)


def _top_k(graph: Any, node: Any, **options: Any) -> None:
    """tf2onnx would rank in float32, where integers beyond 2**24 are equal to their neighbours."""
    dtype = graph.get_dtype(node.output[0])
    if dtype in _RANKED:  # It adds no casts for what it takes to be float32.
        graph.set_dtype(node.output[0], TensorProto.FLOAT)
    tensor.TopKV2.version_13(graph, node, **options)
    if dtype in _RANKED:
        graph.set_dtype(node.output[0], dtype)


def _reshape(graph: Any, node: Any, **options: Any) -> None:
    """ONNX would read a size of 0, such as that of no detections, as "keep this dimension".

    One of tf2onnx's optimisers relies on that. Only `export_onnx` leaves it out.
    """
    shape = node.inputs[1]
    may_be_zero = not shape.is_const() or 0 in shape.get_tensor_value()
    tensor.Reshape.version_5(graph, node, **options)
    if FINAL_OPSET.get() and may_be_zero and node.type == "Reshape":
        node.set_attr("allowzero", 1)


# Each number is the last opset for which tf2onnx has a handler of its own.
handler.tf_op(["Select", "SelectV2"]).register_compat_handler(_select, 9)
handler.tf_op("TopKV2", onnx_op="TopK").register_compat_handler(_top_k, 13)
handler.tf_op("Reshape").register_compat_handler(_reshape, 5)
