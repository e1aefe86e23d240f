"""The CUDA kernels' bodies and launch logic, run on the host under ASan and UBSan."""

import functools

import cases
import numpy as np
import pytest
from native import builds, calls, checks
from native.runner import Runner

# Channel counts of 3 and 17 are read one at a time, and 8 and 16 in 16-byte packs.
NAMES = ("small0", "small1", "small2", "small6")


@pytest.fixture(scope="module")
def runner():
    with Runner(builds.address_runner()) as started:
        yield started


@pytest.mark.parametrize("dtype", calls.FLOAT_TYPES)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("variant", checks.VARIANTS)
def test_results_are_the_references(runner, variant, name, dtype):
    run = functools.partial(runner.cuda, order="shuffled")
    checks.against_reference(run, checks.case_of(variant, name), dtype, cuda=True)


@pytest.mark.slow
@pytest.mark.parametrize(("op", "name"), [(op, x) for op in cases.OPS for x in cases.names(op)])
def test_every_case_gives_the_references_results(runner, op, name):
    case = cases.get(op, name)
    checks.against_reference(runner.cuda, case, calls.FLOAT_TYPES[case.seed % 4], cuda=True)


@pytest.mark.parametrize(("name", "dtype"), [("small0", "float32"), ("small2", "bfloat16")])
@pytest.mark.parametrize("variant", checks.VARIANTS)
def test_neither_thread_order_nor_old_contents_change_a_bit(runner, variant, name, dtype):
    case = checks.case_of(variant, name)
    forward, *others = (
        checks.results_of(
            functools.partial(runner.cuda, order=order, fill=fill),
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
@pytest.mark.parametrize("variant", checks.VARIANTS)
def test_tensors_may_start_at_any_element(runner, variant, dtype):
    run = functools.partial(runner.cuda, misaligned=True)
    checks.against_reference(run, checks.case_of(variant, "small2"), dtype, cuda=True)


@pytest.mark.parametrize("chunk_bytes", [1, 20_000])
@pytest.mark.parametrize(("name", "dtype"), [("small0", "float32"), ("small1", "float16")])
@pytest.mark.parametrize("variant", [*cases.CONV_OPS, "roi_pool", "roi_align-max"])
def test_work_cut_into_chunks_gives_the_same_results(runner, variant, name, dtype, chunk_bytes):
    run = functools.partial(runner.cuda, order="reverse", chunk_bytes=chunk_bytes)
    checks.against_reference(run, checks.case_of(variant, name), dtype, cuda=True)


@pytest.mark.parametrize("op", cases.CONV_OPS)
def test_smaller_chunks_take_less_scratch(runner, op):
    taken = []
    for chunk_bytes in 0, 20_000:
        run = functools.partial(runner.cuda, order="none", chunk_bytes=chunk_bytes)
        checks.results_of(run, cases.get(op, "small1"), "float32")
        taken.append(runner.outcome.scratch_bytes)
    assert taken[1] < taken[0] / 2


@pytest.mark.parametrize(("name", "dtype"), [("small0", "float32"), ("small2", "float16")])
@pytest.mark.parametrize("variant", [*cases.BOX_OPS, "roi_align-max"])
def test_a_bad_box_gives_a_row_of_nan_and_no_gradient(runner, variant, name, dtype):
    checks.bad_boxes_give_nan_rows(runner.cuda, checks.case_of(variant, name), dtype)


@pytest.mark.parametrize("counts", [(5, 5), (12, -1), (2**40, 11 - 2**40)])
def test_counts_that_do_not_fit_make_every_row_nan(runner, counts):
    case = cases.get("roi_align", "small0")
    arrays = {"boxes": case.arrays["boxes"][:, 1:], "boxes_per_image": np.array(counts)}
    call = calls.forward(case.op, case.arrays | arrays, case.options)
    assert np.isnan(runner.cuda(call)[0].values).all()
    assert not runner.cuda(call.gradient(case.grad_output))[0].values.any()


def test_a_level_out_of_range_gives_a_row_of_nan(runner):
    case = cases.get("multilevel_roi_align", "small0")
    boxes = case.arrays["boxes"][case.arrays["boxes"][:, 0] >= 0][:3]
    arrays = {"boxes": boxes, "levels": np.array([-1, 0, len(case.arrays["features"])])}
    (output,) = runner.cuda(calls.forward(case.op, case.arrays | arrays, case.options))
    assert np.isnan(output.values[[0, 2]]).all() and np.isfinite(output.values[1]).all()


def test_a_bin_of_a_million_pixels_does_not_drift(runner):
    arrays = {"features": np.ones((1, 1000, 1000, 1)), "boxes": np.array([[0, 0, 1000, 1000.0]])}
    (output,) = runner.cuda(calls.forward("roi_align", arrays, {"output_size": 1}))
    np.testing.assert_allclose(output.values, 1, rtol=1e-4)
