"""ONNX Runtime, on models of one node. Forward only."""

from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from benchmarks.inputs import (
    Array,
    Inputs,
    channels_first,
    channels_last,
    outputs_first,
    padded_indices,
)
from benchmarks.libraries import Calls, threads
from benchmarks.libraries._grid_models import model_of
from benchmarks.workloads import OPS_WITHOUT_BINS, SAMPLING_OPS, Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op in (*SAMPLING_OPS, "interpolate"):
        found = model_of(workload, inputs)
        return found and session_calls(*found)
    if workload.op in OPS_WITHOUT_BINS:
        return _suppression(workload, inputs) if workload.op == "nms" else None
    options, others = workload.options, inputs.others
    feeds, size = {"features": channels_first(inputs.maps[0])}, workload.output_shape[1]
    if workload.op == "roi_align":
        feeds["boxes"] = others["boxes"][:, 1:].copy()
        feeds["images"] = others["boxes"][:, 0].astype("int64")
        shift = "half_pixel" if options["aligned"] else "output_half_pixel"
        node = helper.make_node(
            "RoiAlign",
            feeds,
            ["output"],
            coordinate_transformation_mode=shift,
            output_height=size,
            output_width=size,
            sampling_ratio=options["sampling_ratio"],
            spatial_scale=options["spatial_scale"],
        )
        return graph_calls([node], feeds, [])
    if workload.op == "roi_pool":
        feeds["boxes"] = others["boxes"]
        bins = {"pooled_shape": (size, size), "spatial_scale": options["spatial_scale"]}
        return graph_calls([helper.make_node("MaxRoiPool", feeds, ["output"], **bins)], feeds, [])
    if workload.op == "deform_conv2d":
        feeds |= {name: channels_first(others[name]) for name in ("offsets", "mask")}
        node = helper.make_node(
            "DeformConv",
            ["features", "filters", "offsets", "", "mask"],
            ["output"],
            group=workload.groups,
            offset_group=workload.offset_groups,
            pads=[options["padding"]] * 4,
            strides=[options["strides"]] * 2,
        )
        filters = numpy_helper.from_array(outputs_first(others["filters"]), "filters")
        return graph_calls([node], feeds, [filters])
    return None


def _suppression(workload: Workload, inputs: Inputs) -> Calls:
    (most,) = workload.output_shape
    feeds = {"boxes": inputs.maps[0][None], "scores": inputs.others["scores"][None, None]}
    feeds |= {"most": np.array([most]), "threshold": np.array([0.5], "float32")}
    calls = graph_calls([helper.make_node("NonMaxSuppression", feeds, ["output"])], feeds, [])
    return Calls(calls.forward, read=lambda rows: padded_indices(rows[:, 2], most))


def graph_calls(nodes: list[Any], feeds: dict[str, Array], weights: list[Any]) -> Calls:
    describe = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "benchmark",
        [
            describe(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in feeds.items()
        ],
        [helper.make_empty_tensor_value_info("output")],
        weights,
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 19)])
    return session_calls(model.SerializeToString(), feeds, channels_last)


def session_calls(model: bytes, feeds: dict[str, Array], read: Any) -> Calls:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads()
    session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
    return Calls(lambda: session.run(None, feeds)[-1], read=read)
