"""ONNX's own suppression of a head's scores. It does not merge the classes, or gather the boxes."""

import numpy as np
from onnx import helper

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries.onnxruntime import graph_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op != "select_detections":
        return None
    limits = {"most": np.array([workload.output_shape[-1]])}
    limits |= {"overlap": np.array([0.5], "float32"), "least": np.array([0.05], "float32")}
    nodes = [
        helper.make_node("Transpose", ["scores"], ["by_class"], perm=[0, 2, 1]),
        helper.make_node("NonMaxSuppression", ["boxes", "by_class", *limits], ["output"]),
    ]
    return Calls(graph_calls(nodes, {"boxes": inputs.maps[0]} | inputs.others | limits, []).forward)
