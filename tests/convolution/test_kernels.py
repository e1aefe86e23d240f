"""What is particular to the convolution's kernels, run without TensorFlow."""

import functools

import numpy as np
import pytest

from benchmarks.workloads import WORKLOADS, Workload
from tests.convolution.cases import CONV_OPS
from tests.convolution.cuda_checks import meeting
from tests.support import cases
from tests.support.family import values
from tests.support.standalone import calls, checks
from tests.support.standalone.runner import MODES
from tests.support.standalone.scratch import MB, scratch_of

pytestmark = pytest.mark.extended


def convolution(name, shape, **fields):
    return Workload(name, "deform_conv2d", shape, {"strides": 1, "padding": 1}, **fields)


CONVOLUTIONS = [
    WORKLOADS["dcn_c4"],
    WORKLOADS["dcn_depthwise"],
    convolution("batch_32", (32, 100, 168, 32), outputs=8, dtype="float16"),
    convolution("2048_channels", (1, 5, 6, 2048)),
    convolution("2048_channels/bfloat16", (1, 5, 6, 2048), dtype="bfloat16"),
]


@pytest.mark.parametrize("workload", CONVOLUTIONS, ids=lambda workload: workload.name)
def test_a_convolution_takes_64_mb_and_one_image_in_float32(package_runner, workload):
    for title, scratch, _ in scratch_of(package_runner, workload):
        assert scratch <= 64 * MB + 4 * np.prod(workload.shape[1:]), title


def _on_whole_pixels(channels, groups, offset_groups, outputs, size=(5, 7)):
    """Its samples are exact in 16 bits, so that no error can hide in their rounding."""
    rng = np.random.default_rng(channels)
    arrays = {
        "features": values(rng, (1, *size, channels)),
        "offsets": rng.integers(-2, 3, (1, *size, 18 * offset_groups)).astype(np.float32),
        "filters": values(rng, (3, 3, channels // groups, outputs)),
    }
    return cases.of("deform_conv2d", arrays, {})


@pytest.mark.parametrize(
    "shape",
    [
        (16, 1, 1, 16, (13, 23)),
        (54, 3, 2, 66),
        (18, 1, 6, 530),
        (538, 1, 1, 18),
        (34, 2, 1, 36),
    ],
    ids=str,
)
def test_wide_groups_of_bfloat16_are_multiplied_exactly(run_on_cpu, shape):
    case = _on_whole_pixels(*shape)
    results = checks.results_of(functools.partial(run_on_cpu, misaligned=True), case, "bfloat16")
    expected = [case.output, *(case.gradients[name] for name in case.differentiable)]
    for got, wanted in zip(results, expected, strict=True):
        checks.assert_close(got, wanted)


@pytest.mark.parametrize("op", CONV_OPS)
def test_smaller_chunks_take_less_scratch(runner, op):
    taken = []
    for chunk_bytes in 0, 20_000:
        run = functools.partial(
            runner.cuda, mode="deterministic", order="none", chunk_bytes=chunk_bytes
        )
        checks.results_of(run, cases.get(op, "small1"), "float32")
        taken.append(runner.outcome.scratch_bytes)
    assert taken[1] < taken[0] / 2


@pytest.mark.parametrize("chunk_bytes", [0, 100_000])
@pytest.mark.parametrize("dtype", calls.FLOAT_TYPES)
def test_offsets_that_all_meet_add_up(on_cuda, dtype, chunk_bytes):
    run = functools.partial(on_cuda, order="shuffled", chunk_bytes=chunk_bytes)
    checks.against_reference(run, meeting(37), dtype)


@pytest.mark.parametrize("mode", MODES)
def test_offsets_that_all_meet_take_linear_work_and_no_long_thread(counting_runner, mode):
    counts = []
    for case in meeting(64), meeting(256):
        counting_runner.cuda(calls.forward(case).gradient(case.maps), mode)
        counts.append(counting_runner.outcome.traffic)
    assert counts[1].steps < 18 * counts[0].steps
    assert counts[1].longest_thread < 256 * 256 / 8


def test_a_depthwise_filter_gradient_is_summed_by_many_threads(counting_runner):
    offsets = np.zeros((1, 40, 40, 18))
    arrays = {
        "features": np.ones((1, 40, 40, 64)),
        "offsets": offsets,
        "filters": np.ones((3, 3, 1, 64)),
    }
    forward = calls.forward(cases.of("deform_conv2d", arrays, {}))
    (gradient,) = counting_runner.cuda(forward.gradient(arrays["features"], ["filters"]))
    # No product is left to cuBLAS, whose stand-in computes nothing here.
    np.testing.assert_array_equal(gradient.values[:, :, 0, 0], np.outer([39, 40, 39], [39, 40, 39]))
    assert counting_runner.outcome.traffic.busy_threads > 10 * 9 * 64
