"""What is particular to the resizing kernels, run without TensorFlow."""

import functools

import numpy as np
import pytest

from tests.resizing import cuda_checks
from tests.resizing.cases import RULES, UNUSUAL, drawn, with_infinity
from tests.support.standalone import calls, checks
from tests.support.standalone.scratch import MB, THREADS

pytestmark = pytest.mark.extended


@pytest.mark.covers("title", "run_on_cpu dtype")
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("title", UNUSUAL)
def test_cpu_kernels_stay_within_unusual_maps(run_on_cpu, title, dtype):
    checks.against_reference(functools.partial(run_on_cpu, misaligned=True), UNUSUAL[title], dtype)


def test_cuda_kernels_stay_within_unusual_maps(runner):
    for title, check in cuda_checks.listed(functools.partial(runner.cuda, order="shuffled")):
        print(title)  # shown on failure
        check()


@pytest.mark.parametrize("rule", RULES)
def test_cuda_kernels_keep_an_infinity_to_the_outputs_that_weigh_it(runner, rule):
    case, untouched = with_infinity(rule, 4)
    (output,) = runner.cuda(calls.forward(case))
    np.testing.assert_array_equal(np.isfinite(output.values), untouched)


def test_cuda_gradients_use_no_atomics(runner):
    case = drawn((1, 4, 5, 8), (9, 9))
    runner.cuda(calls.forward(case).gradient(case.grad_output))
    assert runner.outcome.traffic.launches and not runner.outcome.traffic.atomics


@pytest.mark.parametrize(
    ("shape", "size"), [((1, 300, 400, 3), (900, 1200)), ((1, 20, 30, 30, 16), (40, 60, 60))]
)
def test_scratch_is_one_tile_for_each_thread(package_runner, shape, size):
    forward = calls.forward(drawn(shape, size))
    for call in forward, forward.gradient(np.ones((1, *size, shape[-1]))):
        for threads in THREADS:
            package_runner.cpu(call, threads=threads)
            assert 0 < package_runner.outcome.scratch_bytes < (threads + 1) * MB / 2
