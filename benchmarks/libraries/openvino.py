"""OpenVINO in float32, on models of one node. Forward only."""

from typing import Any

import numpy as np
import openvino
from openvino import opset15
from openvino.utils.node_factory import NodeFactory

from benchmarks.inputs import Inputs, channels_first, channels_last, outputs_first, padded_indices
from benchmarks.libraries import Calls
from benchmarks.libraries._grid_models import model_of
from benchmarks.workloads import OPS_WITHOUT_BINS, SAMPLING_OPS, Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if "antialias" in workload.options:  # It would ignore that.
        return None
    if workload.op in (*SAMPLING_OPS, "interpolate"):
        found = model_of(workload, inputs) if len(workload.shape) == 4 else None
        return found and _calls(openvino.Core().read_model(found[0]), *found[1:])
    if workload.op in OPS_WITHOUT_BINS:
        return _suppression(workload, inputs) if workload.op.endswith("nms") else None
    node = _node(workload)
    if node is None:
        return None
    kind, attributes = node
    others = inputs.others
    feeds = [channels_first(inputs.maps[0])]
    if kind.startswith("ROIAlign"):
        feeds += [others["boxes"][:, 1:].copy(), others["boxes"][:, 0].astype("int32")]
    elif "boxes" in others:
        feeds.append(others["boxes"])
    feeds += [channels_first(others[name]) for name in ("offsets", "mask") if name in others]
    parameters = [opset15.parameter(array.shape, array.dtype) for array in feeds]
    operands = list(parameters)
    if "filters" in others:
        operands.insert(2, opset15.constant(outputs_first(others["filters"])))
    model = openvino.Model(NodeFactory("opset15").create(kind, operands, attributes), parameters)
    return _calls(model, feeds, channels_last)


def _suppression(workload: Workload, inputs: Inputs) -> Calls:
    feeds = [inputs.maps[0][None], inputs.others["scores"][None, None]]
    parameters = [opset15.parameter(array.shape, array.dtype) for array in feeds]
    (most,) = workload.output_shape
    limits = map(opset15.constant, (np.int64(most), np.float32(0.5), np.float32(0)))
    if workload.op == "nms":
        node = opset15.non_max_suppression(*parameters, *limits)
    else:
        node = opset15.nms_rotated(*parameters, *limits, clockwise=False)
    return _calls(
        openvino.Model([node.output(0)], parameters),
        feeds,
        lambda rows: padded_indices(rows[:, 2], most),
    )


def _calls(model: Any, feeds: Any, read: Any) -> Calls:
    compiled = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    request = compiled.create_infer_request()
    return Calls(lambda: request.infer(feeds, share_inputs=True, share_outputs=True)[0], read=read)


def _node(workload: Workload) -> tuple[str, dict[str, Any]] | None:
    options = workload.options
    _, size, _, depth = workload.output_shape
    if workload.op == "deform_conv2d":
        return "DeformableConvolution", {
            "strides": [options["strides"]] * 2,
            "pads_begin": [options["padding"]] * 2,
            "pads_end": [options["padding"]] * 2,
            "dilations": [1, 1],
            "group": workload.groups,
            "deformable_group": workload.offset_groups,
            "bilinear_interpolation_pad": True,
        }
    scale, ratio = {"spatial_scale": workload.scales[0]}, options.get("sampling_ratio", 1)
    bins = {**scale, "pooled_h": size, "pooled_w": size, "sampling_ratio": ratio}
    shift = "half_pixel_for_nn" if options.get("aligned") else "asymmetric"
    cells = {**scale, "output_dim": depth, "group_size": size}
    cells |= {"spatial_bins_x": ratio, "spatial_bins_y": ratio}
    moves = {"part_size": size, "trans_std": options.get("offset_scale")}
    nodes: dict[str, tuple[str, dict[str, Any]]] = {
        "roi_align": ("ROIAlign", {**bins, "mode": "avg", "aligned_mode": shift}),
        "roi_align_rotated": ("ROIAlignRotated", {**bins, "clockwise_mode": False}),
        "roi_pool": ("ROIPooling", {**scale, "output_size": [size, size], "method": "max"}),
        "ps_roi_pool": ("PSROIPooling", {**cells, "mode": "average"}),
        "deform_ps_roi_pool": (
            "DeformablePSROIPooling",
            {**cells, **moves, "mode": "bilinear_deformable"},
        ),
    }
    return nodes.get(workload.op)
