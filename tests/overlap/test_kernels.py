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
    ("name", "per_box"), [("rotated_iou", 128), ("mosaic", 160), ("rotated_mosaic", 300)]
)
def test_scratch_grows_with_the_boxes_and_not_with_their_pairs(package_runner, name, per_box):
    workload = WORKLOADS[f"{name}/10x_boxes"]
    call = calls.forward(case_of(workload, make_inputs(workload)))
    for threads in THREADS:
        package_runner.cpu(call, threads=threads)
        assert 0 < package_runner.outcome.scratch_bytes < MB + per_box * workload.shape[0]
