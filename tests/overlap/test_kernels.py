"""What is particular to the overlap kernels, run without TensorFlow."""

import functools

import numpy as np
import pytest

from benchmarks.inputs import make_inputs
from benchmarks.workloads import WORKLOADS
from tests.overlap import cuda_checks
from tests.support import cases
from tests.support.standalone import calls, checks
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


@pytest.mark.parametrize("op", ["nms", "rotated_nms", "select_detections"])
def test_cuda_kernels_take_list_after_list(runner, op):
    """With so little memory, a list holds 32 candidates."""
    run = functools.partial(runner.cuda, order="shuffled", chunk_bytes=1)
    for name in "large0", "large1", "small0", "small2", "small4":
        for dtype in "float32", "float64":
            checks.against_reference(run, cases.get(op, name), dtype)


def test_cuda_scratch_takes_a_bit_for_each_score(runner):
    arrays = {"boxes": np.zeros((2, 50_000, 4), "f"), "scores": np.zeros((2, 50_000, 80), "f")}
    case = cases.of(
        "select_detections", arrays | {"score_threshold": None}, {"max_detections": 100}
    )
    runner.cuda(calls.forward(case), order="none")
    assert 0 < runner.outcome.scratch_bytes < 2 * (300_000 + 50_000 * 80 / 8)
