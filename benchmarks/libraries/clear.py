"""The floor of pasting masks: threads that fill a buffer of the result's size with zeros."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls, threads
from benchmarks.workloads import Workload

_POOL = ThreadPoolExecutor(threads())


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op != "paste_masks":
        return None
    parts = np.array_split(np.ones(workload.output_shape, "uint8"), threads())
    return Calls(lambda: list(_POOL.map(lambda part: part.fill(0), parts)))
