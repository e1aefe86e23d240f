"""tf_roiops under JAX."""

from typing import Any

import numpy as np

import tf_roiops
from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._jax import jax_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls:
    op = getattr(tf_roiops, workload.op)

    def run(maps: list[Any], **others: Any) -> Any:
        return op(maps if len(maps) > 1 else maps[0], **others, **workload.options)

    calls = jax_calls(inputs, run)
    if workload.op == "select_detections":
        calls.read = lambda found: np.asarray(found["scores"])
    return calls
