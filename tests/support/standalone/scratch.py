"""The heap that the CPU kernels take beyond their tensors, counted block by block."""

import numpy as np

from benchmarks.inputs import make_inputs
from tests.support import cases
from tests.support.standalone import calls

MB = 1 << 20
THREADS = (2, 16)


def case_of(workload, inputs):
    arrays, options = {workload.map_name: inputs.maps} | inputs.others, dict(workload.options)
    if "level_shapes" in options:
        arrays["level_shapes"] = np.int32(options.pop("level_shapes"))
    return cases.of(workload.op, arrays, options)


def scratch_of(runner, workload):
    """Yields a title, the scratch and the tensors' size for each pass and number of threads."""
    inputs = make_inputs(workload)
    forward = calls.forward(case_of(workload, inputs), workload.dtype)
    for call in forward, forward.gradient(inputs.upstream):
        for threads in THREADS:
            results = runner.cpu(call, threads=threads)
            tensors = sum(tensor.stored.nbytes for tensor in call.inputs + results)
            assert runner.outcome.scratch_bytes > 0
            yield f"{call.op} on {threads} threads", runner.outcome.scratch_bytes, tensors
