"""The CPU kernels under ASan and UBSan for each instruction set, and under TSan."""

import functools
import subprocess

import numpy as np
import pytest

from tests.support import cases
from tests.support.marks import slow_unless
from tests.support.standalone import builds, calls, checks
from tests.support.standalone.runner import Runner

pytestmark = pytest.mark.extended

# 3, 17, 8 and 65 channels: less than a vector, ragged and whole vectors, and several blocks.
CASES = [
    ("small0", "float64"),
    ("small1", "float16"),
    ("small2", "bfloat16"),
    ("small4", "float32"),
]


@pytest.fixture(scope="module")
def thread_runner():
    with Runner("env", "TSAN_OPTIONS=halt_on_error=1", builds.thread_runner()) as started:
        yield started


@pytest.mark.covers("run_on_cpu variant", "variant name", "run_on_cpu name")
@pytest.mark.parametrize(("name", "dtype"), CASES)
@pytest.mark.parametrize("variant", cases.VARIANTS)
def test_results_are_the_references(run_on_cpu, variant, name, dtype):
    misaligned = functools.partial(run_on_cpu, misaligned=name in ("small1", "small2"))
    checks.against_reference(misaligned, cases.get(variant, name), dtype)


@pytest.mark.slow
@pytest.mark.parametrize(("op", "name"), [(op, x) for op in cases.OPS for x in cases.names(op)])
def test_every_case_gives_the_references_results(run_on_cpu, op, name):
    case = cases.get(op, name)
    checks.against_reference(run_on_cpu, case, calls.FLOAT_TYPES[case.seed % 4])


def _enough_for_several_threads(variant):
    case, shape = cases.for_several_threads(variant)
    call = calls.forward(case)
    yield call
    if case.differentiable:
        yield call.gradient(np.random.default_rng(0).standard_normal(shape))


@pytest.mark.parametrize("variant", slow_unless(cases.VARIANTS, lambda x: x in cases.OPS))
def test_threads_do_not_race(thread_runner, variant):
    for call in _enough_for_several_threads(variant):
        results = thread_runner.cpu(call, threads=4)
        assert thread_runner.outcome.helpers > 0, call.op
        assert all(np.isfinite(result.values).all() for result in results)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_kept_buffers_go_to_one_owner_at_a_time(sanitizer):
    subprocess.run([builds.buffer_stress(sanitizer)], check=True)


def test_a_child_forked_while_another_thread_is_busy_gets_buffers():
    subprocess.run([builds.buffer_stress("plain"), "fork"], check=True)
