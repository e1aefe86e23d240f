"""What is particular to the correlation kernels, run without TensorFlow."""

import functools

import numpy as np
import pytest

from benchmarks.inputs import make_inputs
from benchmarks.workloads import SUITES
from tests.correlation import cuda_checks
from tests.correlation.cases import UNUSUAL, assert_equal_where_finite, drawn, spoiled
from tests.support.standalone import calls, checks
from tests.support.standalone.scratch import MB, THREADS, case_of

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


@pytest.mark.parametrize("name", ["features1", "features2", "grad"])
def test_cuda_kernels_keep_an_infinity_to_the_pairs_that_hold_it(runner, name):
    case = spoiled(name, np.inf)
    with np.errstate(invalid="ignore"):
        expected = [case.output, *case.gradients.values()]
    for got, wanted in zip(checks.results_of(runner.cuda, case, "float32"), expected, strict=True):
        assert_equal_where_finite(got.values, wanted)


def test_cuda_kernels_use_no_atomics_by_default(runner):
    case = drawn((1, 4, 5, 8), 1)
    runner.cuda(calls.forward(case).gradient(case.grad_output))
    assert runner.outcome.traffic.launches == 2 and not runner.outcome.traffic.atomics


@pytest.mark.parametrize("workload", SUITES["correlation"][:2], ids=lambda x: x.name)
def test_scratch_is_a_few_rows_for_each_thread_and_none_backward(package_runner, workload):
    inputs = make_inputs(workload)
    forward = calls.forward(case_of(workload, inputs))
    row_bytes, rows = inputs.maps[0][0, 0].nbytes, len(workload.shifts[0]) + 2
    for threads in THREADS:
        package_runner.cpu(forward, threads=threads)
        assert (
            0 < package_runner.outcome.scratch_bytes < threads * (1.25 * rows * row_bytes + MB / 2)
        )
        package_runner.cpu(forward.gradient(inputs.upstream), threads=threads)
        assert package_runner.outcome.scratch_bytes < MB / 16
