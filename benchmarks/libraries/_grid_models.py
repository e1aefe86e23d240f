"""The sampling and resizing workloads as ONNX models, as PyTorch's export would write them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from benchmarks.inputs import Array, Inputs, channels_first, channels_last
from benchmarks.workloads import Workload


def model_of(
    workload: Workload, inputs: Inputs
) -> tuple[bytes, dict[str, Array], Callable[[Array], Array]] | None:
    """Returns the model, its feeds, and how to read its result."""
    if workload.op == "grid_sample":
        options = {
            **workload.options,
            "mode": workload.options.get("mode", "linear").removeprefix("bi"),
        }
        feeds = {"x": channels_first(inputs.maps[0]), "grid": inputs.others["grid"]}
        return _model([_node("GridSample", "x grid", "y", **options)], feeds), feeds, channels_last
    if workload.op == "interpolate" and workload.dtype == "float32":
        return _resizing(workload, {"x": channels_first(inputs.maps[0])})
    if workload.op != "deform_attention":
        return None
    batch, _, heads, depth = workload.shape

    def by_head(array: Array) -> Array:
        return np.ascontiguousarray(np.moveaxis(array, 2, 1)).reshape(
            -1, *np.delete(array.shape, [0, 2])
        )

    pixels, grids = by_head(inputs.maps[0]), 2 * by_head(inputs.others["locations"]) - 1
    weights, feeds, nodes = by_head(inputs.others["weights"]), {"axis": np.array([3])}, []
    for n, (height, width) in enumerate(workload.options["level_shapes"]):
        own, pixels = np.split(pixels, [height * width], 1)
        feeds[f"x{n}"] = channels_first(own.reshape(-1, height, width, depth))
        feeds |= {f"g{n}": grids[:, :, n].copy(), f"w{n}": weights[:, None, :, n].copy()}
        nodes += [_node("GridSample", f"x{n} g{n}", f"s{n}"), _node("Mul", f"s{n} w{n}", f"p{n}")]
    products = " ".join(node.output[0] for node in nodes[1::2])
    axis = helper.make_tensor("axis", TensorProto.INT64, [1], feeds.pop("axis"))
    nodes += [
        _node("Sum", products, "total"),
        _node("Constant", "", "axis", value=axis),
        _node("ReduceSum", "total axis", "y", keepdims=0),
    ]
    return _model(nodes, feeds), feeds, lambda y: channels_last(y.reshape(batch, heads * depth, -1))


def _resizing(
    workload: Workload, feeds: dict[str, Array]
) -> tuple[bytes, dict[str, Array], Callable[[Array], Array]]:
    options = workload.options
    shape = [*feeds["x"].shape[:2], *options["size"]]
    placing = "align_corners" if "align_corners" in options else "half_pixel"
    resize = helper.make_node(
        "Resize",
        ["x", "", "", "shape"],
        ["y"],
        mode=options["mode"].removeprefix("bi"),
        coordinate_transformation_mode="asymmetric" if options["mode"] == "nearest" else placing,
        nearest_mode="floor",
        **dict.fromkeys(["antialias", "exclude_outside"], int("antialias" in options)),
    )
    value = helper.make_tensor("shape", TensorProto.INT64, [len(shape)], shape)
    return (
        _model([_node("Constant", "", "shape", value=value), resize], feeds),
        feeds,
        channels_last,
    )


def _node(kind: str, inputs: str, output: str, **attributes: Any) -> Any:
    return helper.make_node(kind, inputs.split(), [output], **attributes)


def _model(nodes: list[Any], feeds: dict[str, Array]) -> bytes:
    given = [helper.make_tensor_value_info(k, TensorProto.FLOAT, x.shape) for k, x in feeds.items()]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "sampling", given, [output])
    opsets = [helper.make_opsetid("", 20)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())
