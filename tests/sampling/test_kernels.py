"""What is particular to the sampling kernels, run without TensorFlow."""

import functools

import numpy as np
import pytest

from benchmarks.workloads import WORKLOADS
from tests.sampling.cuda_checks import meeting
from tests.support import cases
from tests.support.family import values
from tests.support.standalone import calls, checks
from tests.support.standalone.runner import MODES
from tests.support.standalone.scratch import MB, scratch_of

pytestmark = pytest.mark.extended


@pytest.mark.parametrize("name", ["warp_scattered", "warp_features", "detr_encoder"])
def test_scratch_is_bounded(package_runner, name):
    for title, scratch, _ in scratch_of(package_runner, WORKLOADS[name]):
        assert scratch <= (36 if "Grad" in title else 2) * MB, title


@pytest.mark.parametrize("spread", [0, 0.02, 1])
def test_one_rgb_image_uses_every_thread_and_keeps_its_bits(runner, spread):
    rng = np.random.default_rng(0)
    grid = np.float32(rng.uniform(-spread, spread, (1, 300, 300, 2)))
    case = cases.of("grid_sample", {"features": values(rng, (1, 90, 70, 3)), "grid": grid}, {})
    call = calls.forward(case).gradient(rng.standard_normal((1, 300, 300, 3)))
    checks.assert_same_bits(runner.cpu(call, threads=1), runner.cpu(call, threads=4))
    assert runner.outcome.helpers >= 6  # Three in each of the two passes.


@pytest.mark.parametrize("chunk_bytes", [0, 100_000])
def test_points_that_all_meet_add_up(on_cuda, chunk_bytes):
    run = functools.partial(on_cuda, order="shuffled", chunk_bytes=chunk_bytes)
    checks.against_reference(run, meeting(1300), "float16")


@pytest.mark.parametrize("mode", MODES)
def test_points_that_all_meet_take_linear_work_and_no_long_thread(counting_runner, mode):
    counts = []
    for points in 4096, 65536:
        call = calls.forward(meeting(points)).gradient(np.ones((1, points, 8)))
        counting_runner.cuda(call, mode)
        counts.append(counting_runner.outcome.traffic)
    assert counts[1].steps < 18 * counts[0].steps
    assert counts[1].longest_thread < 65536 / 8


def test_levels_that_do_not_add_up_give_nan_on_a_gpu(on_cuda):
    case = cases.small("deform_attention")
    (output,) = on_cuda(calls.forward(case.replace(level_shapes=case.arrays["level_shapes"] + 1)))
    assert np.isnan(output.values).all()
