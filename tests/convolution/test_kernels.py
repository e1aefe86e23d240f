"""What is particular to the convolution's kernels, run without TensorFlow."""

import functools

import numpy as np
import pytest

from benchmarks.workloads import WORKLOADS, Workload
from tests.convolution.cases import CONV_OPS
from tests.support import cases
from tests.support.standalone import checks
from tests.support.standalone.scratch import MB, scratch_of

pytestmark = pytest.mark.extended


def convolution(name, shape, **fields):
    return Workload(name, "deform_conv2d", shape, {"strides": 1, "padding": 1}, **fields)


CONVOLUTIONS = [
    WORKLOADS["dcn_c4"],
    WORKLOADS["dcn_depthwise"],
    convolution("batch_32", (32, 100, 168, 32), outputs=8, dtype="float16"),
    convolution("2048_channels", (1, 5, 6, 2048)),
    convolution("2048_channels/bfloat16", (1, 5, 6, 2048), dtype="bfloat16"),
]


@pytest.mark.parametrize("workload", CONVOLUTIONS, ids=lambda workload: workload.name)
def test_a_convolution_takes_64_mb_and_one_image_in_float32(package_runner, workload):
    for title, scratch, _ in scratch_of(package_runner, workload):
        assert scratch <= 64 * MB + 4 * np.prod(workload.shape[1:]), title


@pytest.mark.parametrize("op", CONV_OPS)
def test_smaller_chunks_take_less_scratch(runner, op):
    taken = []
    for chunk_bytes in 0, 20_000:
        run = functools.partial(runner.cuda, order="none", chunk_bytes=chunk_bytes)
        checks.results_of(run, cases.get(op, "small1"), "float32")
        taken.append(runner.outcome.scratch_bytes)
    assert taken[1] < taken[0] / 2
