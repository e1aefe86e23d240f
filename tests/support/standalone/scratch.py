"""The heap that the CPU kernels take beyond their tensors, counted block by block."""

from benchmarks.inputs import make_inputs
from tests.support import cases
from tests.support.standalone import calls

MB = 1 << 20
THREADS = (2, 16)


def scratch_of(runner, workload):
    """Yields a title, the scratch and the tensors' size for each pass and number of threads."""
    inputs = make_inputs(workload)
    arrays = {"features": inputs.maps} | inputs.others
    forward = calls.forward(cases.of(workload.op, arrays, workload.options), workload.dtype)
    for call in forward, forward.gradient(inputs.upstream):
        for threads in THREADS:
            results = runner.cpu(call, threads=threads)
            tensors = sum(tensor.stored.nbytes for tensor in call.inputs + results)
            assert runner.outcome.scratch_bytes > 0
            yield f"{call.op} on {threads} threads", runner.outcome.scratch_bytes, tensors
