"""What is particular to the overlap kernels, run without TensorFlow."""

import functools

import pytest

from benchmarks.inputs import make_inputs
from benchmarks.workloads import WORKLOADS
from tests.overlap import cuda_checks
from tests.support.standalone import calls
from tests.support.standalone.scratch import MB, THREADS, case_of

pytestmark = pytest.mark.extended


def test_cuda_kernels_join_their_blocks(on_cuda):
    for title, check in cuda_checks.listed(functools.partial(on_cuda, order="shuffled")):
        print(title)  # shown on failure
        check()


@pytest.mark.parametrize(
    "name", [f"{x}/10x_boxes" for x in ("rotated_iou", "mosaic", "rotated_mosaic")]
)
def test_scratch_grows_with_the_boxes_and_not_with_their_pairs(package_runner, name):
    workload = WORKLOADS[name]
    call = calls.forward(case_of(workload, make_inputs(workload)))
    for threads in THREADS:
        package_runner.cpu(call, threads=threads)
        assert 0 < package_runner.outcome.scratch_bytes < MB + 128 * workload.shape[0]
