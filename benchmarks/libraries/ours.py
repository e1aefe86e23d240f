"""tf_roiops."""

import contextlib
from typing import Any

import tf_roiops
from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._tensorflow import tensorflow_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls:
    op = getattr(tf_roiops, workload.op)
    options = workload.options | ({"data_format": "NCHW"} if workload.channels_first else {})

    def run(maps: list[Any], **others: Any) -> Any:
        with tf_roiops.portable() if workload.portable else contextlib.nullcontext():
            return op(maps if len(maps) > 1 else maps[0], **others, **options)

    calls = tensorflow_calls(workload, inputs, run)
    if workload.op == "select_detections":
        calls.read = lambda found: found["scores"].numpy()
    return calls
