"""Holds the CUDA kernels against the obvious ones, by counting. See traffic.py."""

import functools

import numpy as np
import pytest

from tests.backends.traffic import COUNTED, count, passes
from tests.support import cases
from tests.support.marks import slow_unless
from tests.support.standalone import calls, checks

pytestmark = pytest.mark.extended

# About the arithmetic lanes of a large card.
BUSY = 10_000


@pytest.mark.covers
@pytest.mark.parametrize("name", ["small0", "small1", "small2"])
@pytest.mark.parametrize("variant", cases.VARIANTS)
def test_the_obvious_kernels_do_the_whole_job(runner, variant, name):
    run = functools.partial(runner.cuda, mode="obvious")
    checks.against_reference(run, cases.get(variant, name), "float32", tangent=False)


def test_the_counts_are_those_that_can_be_worked_out_by_hand(counting_runner):
    # One warp reads one pixel of 32 channels: 4 sectors. The box is one more, and the output 4.
    arrays = {"features": np.ones((1, 3, 3, 32)), "boxes": np.float32([[0, 1, 1, 1, 1]])}
    forward = calls.forward(cases.of("roi_pool", arrays, {"output_size": 1}))
    traffic = count(counting_runner, forward, "obvious")
    assert (traffic.launches, traffic.threads, traffic.sectors, traffic.atomics) == (1, 32, 9, 0)
    assert traffic.busy_threads == 32
    # With channels first, the 32 are 36 bytes apart.
    assert count(counting_runner, forward, "obvious, channels first").sectors == 32 + 1 + 4
    # Backward also zeroes 36 sectors, and adds to 4.
    traffic = count(counting_runner, forward.gradient(np.ones((1, 1, 1, 32))), "obvious")
    assert (traffic.launches, traffic.sectors, traffic.atomics) == (2, 9 + 36 + 4, 32)


@pytest.mark.parametrize(
    "workload", slow_unless(COUNTED, lambda x: x.name == "detr_decoder"), ids=lambda x: x.name
)
def test_no_default_pass_wastes_memory_traffic_or_leaves_the_card_empty(counting_runner, workload):
    for name, call in passes(workload).items():
        ours, obvious = (
            count(counting_runner, call, kernels) for kernels in ("default", "obvious")
        )
        assert ours.sectors <= 1.5 * obvious.sectors, name
        assert ours.atomics <= obvious.atomics, name
        assert ours.busy_threads >= BUSY, name
