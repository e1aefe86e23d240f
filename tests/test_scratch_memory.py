"""The heap that the CPU kernels take beyond their tensors, counted block by block."""

import numpy as np
import pytest
from native import builds, calls
from native.runner import Runner

from benchmarks.inputs import make_inputs
from benchmarks.workloads import SUITES, WORKLOADS, Workload

MB = 1 << 20
THREADS = (2, 16)

BOX_WORKLOADS = [
    *(workload for workload in SUITES["main"] if workload.boxes),
    *(WORKLOADS[f"box_head/{x}"] for x in ("clustered", "3_channels", "float16", "max")),
    WORKLOADS["rfcn"].vary("batch_8", shape=(8, 38, 63, 21 * 49)),
    WORKLOADS["fast_rcnn"].vary("bfloat16", dtype="bfloat16"),
    WORKLOADS["box_head"].vary("100000_boxes", shape=(1, 100, 168, 1), boxes=100_000),
]


def convolution(name, shape, **fields):
    return Workload(name, "deform_conv2d", shape, {"strides": 1, "padding": 1}, **fields)


CONVOLUTIONS = [
    WORKLOADS["dcn_c4"],
    WORKLOADS["dcn_depthwise"],
    convolution("batch_32", (32, 100, 168, 32), outputs=8, dtype="float16"),
    convolution("2048_channels", (1, 5, 6, 2048)),
    convolution("2048_channels/bfloat16", (1, 5, 6, 2048), dtype="bfloat16"),
]


@pytest.fixture(scope="module")
def runner():
    with Runner(builds.package_runner()) as started:
        yield started


def scratch_of(runner, workload):
    """Yields a title, the scratch and the tensors' size for each pass and number of threads."""
    inputs = make_inputs(workload)
    arrays = {"features": inputs.maps} | inputs.others
    forward = calls.forward(workload.op, arrays, workload.options, workload.dtype)
    for call in forward, forward.gradient(inputs.upstream):
        for threads in THREADS:
            results = runner.cpu(call, threads=threads)
            tensors = sum(tensor.stored.nbytes for tensor in call.inputs + results)
            assert runner.outcome.scratch_bytes > 0
            yield f"{call.op} on {threads} threads", runner.outcome.scratch_bytes, tensors


@pytest.mark.parametrize("workload", BOX_WORKLOADS, ids=lambda workload: workload.name)
def test_a_box_op_takes_a_tenth_of_its_tensors_or_16_mb(runner, workload):
    for title, scratch, tensors in scratch_of(runner, workload):
        assert scratch <= max(tensors / 10, 16 * MB), title


@pytest.mark.parametrize("workload", CONVOLUTIONS, ids=lambda workload: workload.name)
def test_a_convolution_takes_64_mb_and_one_image_in_float32(runner, workload):
    for title, scratch, _ in scratch_of(runner, workload):
        assert scratch <= 64 * MB + 4 * np.prod(workload.shape[1:]), title
