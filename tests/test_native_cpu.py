"""The CPU kernels under ASan and UBSan for each instruction set, and under TSan."""

import functools
import platform
import subprocess

import cases
import numpy as np
import pytest
from native import builds, calls, checks
from native.runner import Runner

INSTRUCTION_SETS = ["baseline", "avx2", "avx512"][: 3 if platform.machine() == "x86_64" else 1]
# 3, 17, 8 and 65 channels: less than a vector, ragged and whole vectors, and several blocks.
CASES = [
    ("small0", "float64"),
    ("small1", "float16"),
    ("small2", "bfloat16"),
    ("small4", "float32"),
]


@pytest.fixture(scope="module")
def runner():
    with Runner(builds.address_runner()) as started:
        yield started


@pytest.fixture(params=INSTRUCTION_SETS)
def run(request, runner):
    if request.param not in runner.instruction_sets:
        pytest.skip("this processor has no AVX2")
    return functools.partial(runner.cpu, instruction_set=request.param)


@pytest.fixture(scope="module")
def thread_runner():
    with Runner("env", "TSAN_OPTIONS=halt_on_error=1", builds.thread_runner()) as started:
        yield started


@pytest.mark.parametrize(("name", "dtype"), CASES)
@pytest.mark.parametrize("variant", checks.VARIANTS)
def test_results_are_the_references(run, variant, name, dtype):
    misaligned = functools.partial(run, misaligned=name in ("small1", "small2"))
    checks.against_reference(misaligned, checks.case_of(variant, name), dtype)


@pytest.mark.slow
@pytest.mark.parametrize(("op", "name"), [(op, x) for op in cases.OPS for x in cases.names(op)])
def test_every_case_gives_the_references_results(run, op, name):
    case = cases.get(op, name)
    checks.against_reference(run, case, calls.FLOAT_TYPES[case.seed % 4])


@pytest.mark.parametrize("op", ["roi_align", "roi_pool"])
def test_an_output_large_enough_for_streaming_stores_is_right(run, op):
    features = cases.values(np.random.default_rng(0), (1, 3, 4, 512))
    arrays = {"features": features, "boxes": np.float32([[0, 0.3, 0.6, 2.1, 1.7]])}
    case = cases.Case(op, arrays, {"output_size": 8})
    copies = (8 << 20) // (case.output.size * 8)
    arrays = arrays | {"boxes": arrays["boxes"].repeat(copies, 0)}
    (output,) = run(calls.forward(op, arrays, case.options, "float64"))
    checks.assert_close(output, case.output.repeat(copies, 0))


def _enough_for_several_threads(variant):
    """Small calls stay on one thread, so this one repeats the images or the boxes of a case."""
    case = checks.case_of(variant, "small4")
    per_row = ("features", "offsets", "mask") if case.op in cases.CONV_OPS else ("boxes", "offsets")
    copies = -(-(100_000 if case.op == "deform_conv2d" else 600_000) // case.output.size)
    arrays = {
        name: np.concatenate([x] * copies) if name in per_row and x is not None else x
        for name, x in case.arrays.items()
    }
    call = calls.forward(case.op, arrays, case.options)
    return call, call.gradient(np.concatenate([checks.noisy_grad(case)] * copies))


@pytest.mark.parametrize("variant", checks.VARIANTS)
def test_threads_do_not_race(thread_runner, variant):
    for call in _enough_for_several_threads(variant):
        results = thread_runner.cpu(call, threads=4)
        assert thread_runner.outcome.helpers > 0, call.op
        assert all(np.isfinite(result.values).all() for result in results)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_kept_buffers_go_to_one_owner_at_a_time(sanitizer):
    subprocess.run([builds.buffer_stress(sanitizer)], check=True)
