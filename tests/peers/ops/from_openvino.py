"""OpenVINO's rotated RoIAlign, which the other peers lack. Forward only."""

import numpy as np
import openvino as ov
from openvino.utils.node_factory import NodeFactory

from tests.peers.ops.inputs import BOXES, SCALE, box_inputs, from_peer, to_peer

VERSION = ov.__version__.split("-")[0]


def calls():
    low, high = BOXES[:, 1:3], BOXES[:, 3:]
    angles = [0.3, -1.1, 2.4, 0.9, -0.5, 4.1, 1.7]
    boxes = np.float32(np.column_stack([BOXES[:, 0], (low + high) / 2, high - low, angles]))
    for clockwise in False, True:
        for ratio in 0, 2:
            options = {"output_size": (3, 2), "spatial_scale": SCALE, "sampling_ratio": ratio}
            yield "roi_align_rotated", box_inputs(2, boxes), {**options, "clockwise": clockwise}


def run(op, arrays, options):
    boxes = arrays["boxes"]
    inputs = [to_peer("features", arrays["features"]), boxes[:, 1:].copy(), np.int32(boxes[:, 0])]
    parameters = [ov.opset15.parameter(x.shape, x.dtype) for x in inputs]
    attributes = {
        "pooled_h": options["output_size"][0],
        "pooled_w": options["output_size"][1],
        "sampling_ratio": options["sampling_ratio"],
        "spatial_scale": options["spatial_scale"],
        "clockwise_mode": options["clockwise"],
    }
    node = NodeFactory("opset15").create("ROIAlignRotated", parameters, attributes)
    model = ov.compile_model(ov.Model(node, parameters), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return from_peer("output", model(inputs)[0]), None
