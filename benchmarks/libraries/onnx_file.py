"""The file that `export_onnx` writes, in ONNX Runtime. Forward only."""

import tf_roiops
from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._exported import exported
from benchmarks.libraries.onnxruntime import session_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls:
    return session_calls(*exported(tf_roiops.export_onnx, workload, inputs), lambda last: last)
