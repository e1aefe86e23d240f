"""The floor of most ops: a threaded copy, between warm buffers, of as many bytes as it touches."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls, threads
from benchmarks.workloads import Workload

_POOL = ThreadPoolExecutor(threads())


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op == "deform_conv2d" or workload.dtype == "uint8":
        return None
    # The op reads the maps and writes the output. A copy of half that reads and writes as much.
    touched = sum(array.nbytes for array in (*inputs.maps, inputs.upstream))
    sources, targets = np.ones((2, threads(), touched // (2 * threads())), "uint8")

    def copy() -> None:
        for job in [_POOL.submit(np.copyto, *pair) for pair in zip(targets, sources, strict=True)]:
            job.result()

    def there_and_back() -> None:
        copy()
        copy()

    return Calls(copy, there_and_back)
