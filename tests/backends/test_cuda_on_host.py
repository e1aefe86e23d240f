"""The CUDA kernels' bodies and launch logic, run on the host under ASan and UBSan."""

import functools

import numpy as np
import pytest

from tests.support import cases
from tests.support.standalone import calls, checks

pytestmark = pytest.mark.extended

# Channel counts of 3 and 17 are read one at a time, and 8 and 16 in 16-byte packs.
NAMES = ("small0", "small1", "small2", "small6")


@pytest.mark.covers("on_cuda variant name", "on_cuda variant dtype", "name dtype")
@pytest.mark.parametrize("dtype", calls.FLOAT_TYPES)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("variant", cases.VARIANTS)
def test_results_are_the_references(on_cuda, variant, name, dtype):
    run = functools.partial(on_cuda, order="shuffled")
    checks.against_reference(run, cases.get(variant, name), dtype, cuda=True)


@pytest.mark.slow
@pytest.mark.parametrize(("op", "name"), [(op, x) for op in cases.OPS for x in cases.names(op)])
def test_every_case_gives_the_references_results(on_cuda, op, name):
    case = cases.get(op, name)
    checks.against_reference(on_cuda, case, calls.FLOAT_TYPES[case.seed % 4], cuda=True)


@pytest.mark.parametrize(("name", "dtype"), [("small0", "float32"), ("small2", "bfloat16")])
@pytest.mark.parametrize("variant", cases.VARIANTS)
def test_under_determinism_neither_thread_order_nor_old_contents_change_a_bit(
    runner, variant, name, dtype
):
    case = cases.get(variant, name)
    forward, *others = (
        checks.results_of(
            functools.partial(runner.cuda, mode="deterministic", order=order, fill=fill),
            case,
            dtype,
            checks.noisy_grad(case),
        )
        for order, fill in (("forward", 0xFF), ("reverse", 0), ("shuffled", 0x4B))
    )
    for other in others:
        checks.assert_same_bits(forward, other)


def test_an_element_that_no_thread_writes_would_be_noticed(runner):
    run = functools.partial(runner.cuda, order="none")
    for dtype in calls.FLOAT_TYPES:
        for result in checks.results_of(run, cases.get("roi_align", "small0"), dtype):
            assert np.isnan(result.values).all()


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("variant", cases.VARIANTS)
def test_tensors_may_start_at_any_element(on_cuda, variant, dtype):
    run = functools.partial(on_cuda, misaligned=True)
    checks.against_reference(run, cases.get(variant, "small2"), dtype, cuda=True)


@pytest.mark.parametrize("chunk_bytes", [1, 20_000])
@pytest.mark.parametrize(("name", "dtype"), [("small0", "float32"), ("small1", "float16")])
@pytest.mark.parametrize("variant", cases.VARIANTS)
def test_work_cut_into_chunks_gives_the_same_results(on_cuda, variant, name, dtype, chunk_bytes):
    run = functools.partial(on_cuda, order="reverse", chunk_bytes=chunk_bytes)
    checks.against_reference(run, cases.get(variant, name), dtype, cuda=True)


@pytest.mark.parametrize("variant", cases.having("differentiable"))
def test_determinism_rules_out_every_atomic(runner, variant):
    case = cases.get(variant, "small1")
    forward = calls.forward(case)
    for call in forward, forward.gradient(case.grad_output):
        runner.cuda(call, "deterministic")
        assert runner.outcome.traffic.launches and not runner.outcome.traffic.atomics
