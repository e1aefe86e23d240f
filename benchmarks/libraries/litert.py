"""The file that `export_litert` writes, in LiteRT's interpreter. Forward only."""

import tf_roiops
from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._exported import exported
from benchmarks.libraries._litert import litert_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls:
    contents, arrays = exported(tf_roiops.export_litert, workload, inputs)
    return litert_calls(contents, arrays.values())
