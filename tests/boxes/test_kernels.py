"""What is particular to the box kernels, run without TensorFlow."""

import functools

import numpy as np
import pytest

from benchmarks.workloads import SUITES, WORKLOADS
from tests.boxes.cases import BOX_VARIANTS
from tests.boxes.cuda_checks import REPACKED, bad_boxes_give_nan_rows
from tests.support import cases
from tests.support.family import values
from tests.support.standalone import calls, checks
from tests.support.standalone.scratch import MB, scratch_of

pytestmark = pytest.mark.extended

BOX_WORKLOADS = [
    *(workload for workload in SUITES["main"] if workload.boxes),
    *(WORKLOADS[f"box_head/{x}"] for x in ("clustered", "3_channels", "float16", "max")),
    WORKLOADS["rfcn"].vary("batch_8", shape=(8, 38, 63, 21 * 49)),
    WORKLOADS["fast_rcnn"].vary("bfloat16", dtype="bfloat16"),
    WORKLOADS["box_head"].vary("100000_boxes", shape=(1, 100, 168, 1), boxes=100_000),
]


@pytest.mark.parametrize("workload", BOX_WORKLOADS, ids=lambda workload: workload.name)
def test_a_box_op_takes_a_tenth_of_its_tensors_or_16_mb(package_runner, workload):
    for title, scratch, tensors in scratch_of(package_runner, workload):
        assert scratch <= max(tensors / 10, 16 * MB), title


@pytest.mark.parametrize("op", ["roi_align", "roi_pool"])
def test_an_output_large_enough_for_streaming_stores_is_right(run_on_cpu, op):
    features = values(np.random.default_rng(0), (1, 3, 4, 512))
    arrays = {"features": features, "boxes": np.float32([[0, 0.3, 0.6, 2.1, 1.7]])}
    case = cases.of(op, arrays, {"output_size": 8})
    copies = (8 << 20) // (case.output.size * 8)
    arrays = arrays | {"boxes": arrays["boxes"].repeat(copies, 0)}
    (output,) = run_on_cpu(calls.forward(case.replace(**arrays), "float64"))
    checks.assert_close(output, case.output.repeat(copies, 0))


@pytest.mark.parametrize(("name", "dtype"), [("small0", "float32"), ("small2", "float16")])
@pytest.mark.parametrize("variant", BOX_VARIANTS)
def test_a_bad_box_gives_a_row_of_nan_and_no_gradient(on_cuda, variant, name, dtype):
    bad_boxes_give_nan_rows(on_cuda, cases.get(variant, name), dtype)


@pytest.mark.parametrize("counts", [(5, 5), (12, -1), (2**40, 11 - 2**40)])
def test_counts_that_do_not_fit_make_every_row_nan(on_cuda, counts):
    case = cases.get("roi_align", "small0")
    arrays = {"boxes": case.arrays["boxes"][:, 1:], "boxes_per_image": np.array(counts)}
    call = calls.forward(cases.of(case.op, case.arrays | arrays, case.options))
    assert np.isnan(on_cuda(call)[0].values).all()
    assert not on_cuda(call.gradient(case.grad_output))[0].values.any()


def test_a_level_out_of_range_gives_a_row_of_nan(on_cuda):
    case = cases.get("multilevel_roi_align", "small0")
    boxes = case.arrays["boxes"][case.arrays["boxes"][:, 0] >= 0][:3]
    arrays = {"boxes": boxes, "levels": np.array([-1, 0, len(case.arrays["features"])])}
    (output,) = on_cuda(calls.forward(cases.of(case.op, case.arrays | arrays, case.options)))
    assert np.isnan(output.values[[0, 2]]).all() and np.isfinite(output.values[1]).all()


def test_a_bin_of_a_million_pixels_does_not_drift(on_cuda):
    arrays = {"features": np.ones((1, 1000, 1000, 1)), "boxes": np.array([[0, 0, 1000, 1000.0]])}
    (output,) = on_cuda(calls.forward(cases.of("roi_align", arrays, {"output_size": 1})))
    np.testing.assert_allclose(output.values, 1, rtol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("case", REPACKED.values(), ids=list(REPACKED))
def test_repacked_channels_give_the_results_of_those_read_in_place(runner, on_cuda, case, dtype):
    launches = []
    for chunk_bytes in 0, 1:  # No copy fits in the second.
        checks.against_reference(functools.partial(on_cuda, chunk_bytes=chunk_bytes), case, dtype)
        on_cuda(calls.forward(case, dtype), chunk_bytes=chunk_bytes)
        launches.append(runner.outcome.traffic.launches)
    assert launches == [3, 2]


def test_a_pyramids_gradient_takes_no_more_launches_than_one_maps(runner, on_cuda):
    launches = []
    for case in cases.get("multilevel_roi_align", "small1"), cases.small("roi_align"):
        on_cuda(calls.forward(case, "float16").gradient(case.grad_output))
        launches.append(runner.outcome.traffic.launches)
    assert launches[0] == launches[1] <= 5
