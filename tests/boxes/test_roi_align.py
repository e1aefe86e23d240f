"""`roi_align` and `ps_roi_align` on examples small enough to check by hand."""

import numpy as np
import pytest

from tests.support.harness import as_numpy
from tests.support.maps import (
    assert_values,
    channel_numbers,
    coordinates,
    from_rows,
    gradient,
    ramp,
)
from tf_roiops import ps_roi_align, roi_align

pytestmark = pytest.mark.usefixtures("device")


def point(y, x):
    """An aligned box of no size, all of whose samples are at map position (y, x)."""
    return [[x + 0.5, y + 0.5, x + 0.5, y + 0.5]]


def test_each_bin_averages_to_its_centre_less_half_a_pixel():
    pooled = roi_align(coordinates(8, 9), [[1, 2, 7, 6]], (2, 3))
    assert_values(pooled[0, :, 0, 0], [2.5, 4.5])
    assert_values(pooled[0, 0, :, 1], [1.5, 3.5, 5.5])


def test_the_legacy_rule_omits_the_half_pixel():
    assert_values(roi_align(coordinates(8, 9), [[1, 2, 7, 6]], 1, aligned=False), [4, 4])


def test_the_half_pixel_is_taken_off_after_scaling():
    pooled = roi_align(coordinates(8, 9), [[4, 8, 20, 24]], 1, spatial_scale=0.25)
    assert_values(pooled, [3.5, 2.5])


def test_a_box_on_the_whole_map_with_a_bin_for_each_pixel_copies_it():
    assert_values(roi_align(ramp(3, 5), [[0, 0, 5, 3]], (3, 5)), ramp(3, 5))


@pytest.mark.parametrize(("aligned", "centre"), [(True, [2.6, 1.7]), (False, [3.5, 2.5])])
def test_only_the_legacy_rule_widens_a_box_to_one_pixel(aligned, centre):
    assert_values(roi_align(coordinates(6, 6), [[2, 3, 2.4, 3.2]], 1, aligned=aligned), centre)


@pytest.mark.parametrize(
    ("ratio", "last_sample"),
    [(1, [2, 3]), (2, [3, 4.5]), ((1, 2), [2, 4.5]), (0, [3.5, 5.5]), (-1, [3.5, 5.5]),
     ((2, 0), [3, 5.5]), (1024, [4 - 2 / 1024, 6 - 3 / 1024])],
)  # fmt: skip
def test_the_last_sample_lies_half_a_step_inside_its_bin(ratio, last_sample):
    box = [[0, 0, 6, 4]]
    pooled = roi_align(coordinates(8, 8), box, 1, sampling_ratio=ratio, aligned=False, mode="max")
    assert_values(pooled, last_sample)


def test_the_adaptive_count_rounds_up():
    # 2.25 pixels get 3 samples, 0.75 apart; 2 pixels get exactly 2.
    pooled = roi_align(coordinates(8, 8), [[0, 0, 2, 2.25]], 1, aligned=False, mode="max")
    assert_values(pooled, [1.875, 1.5])


@pytest.mark.parametrize(
    ("position", "value"), [(-1.25, 0), (-1, 10), (-0.5, 10), (1.5, 30), (3, 40), (3.25, 0)]
)
def test_a_sample_up_to_a_pixel_outside_reads_the_edge(position, value):
    column, row = from_rows([[10], [20], [40]]), from_rows([[10, 20, 40]])
    assert_values(roi_align(column, point(position, 0), 1, sampling_ratio=1), value)
    assert_values(roi_align(row, point(0, position), 1, sampling_ratio=1), value)


def test_outside_samples_count_in_the_divisor():
    # Samples at x = -4, -2, 0 and 2.
    pooled = roi_align(np.ones((1, 4, 4, 1), "f"), [[-4.5, 1, 3.5, 2]], 1, sampling_ratio=4)
    assert_values(pooled, 0.5)


def test_a_huge_box_is_divided_by_all_its_samples():
    # One sample on each integer position: 2^40 in all, of which (4 + 2) * (5 + 2) are valid.
    box = np.array([[-1, -1, 1, 1]]) * 2.0**19
    assert_values(roi_align(np.ones((1, 4, 5, 1)), box, 1) * 2.0**40, 42)


def test_an_inverted_box_with_a_fixed_ratio_is_sampled_backwards():
    assert_values(roi_align(ramp(1, 4), [[4, 0, 0, 1]], (1, 4), sampling_ratio=1), [4, 3, 2, 1])


@pytest.mark.parametrize(
    "box", [[2, 2, 2, 2], [1, 2, 4, 2], [4, 4, 1, 1], [4, 1, 1, 4], [1, 4, 4, 1]], ids=str
)
@pytest.mark.parametrize(
    "pool",
    [
        lambda x, box: roi_align(x, [box], 1),
        lambda x, box: roi_align(x, [box], 1, mode="max"),
        lambda x, box: ps_roi_align(x, [box], 1),
    ],
    ids=["avg", "max", "ps"],
)
def test_a_bin_without_samples_is_zero(pool, box):
    assert_values(pool(ramp(), box), 0, atol=0)
    assert_values(gradient(lambda x: pool(x, box), ramp()), 0, atol=0)


def test_the_gradient_holds_the_bilinear_weights():
    grad = gradient(lambda x: roi_align(x, point(0.25, 1.5), 1, sampling_ratio=1), ramp(2, 3))
    assert_values(grad, [[0, 0.375, 0.375], [0, 0.125, 0.125]])


def test_the_gradient_of_a_box_under_a_pixel_is_the_adjoint():
    def pool(x):
        return roi_align(x, [[2.2, 2.2, 2.6, 2.5]], 2)

    # Four bins whose mean position is (1.85, 1.9), where the ramp is 14.
    assert_values(np.sum(pool(ramp())), 56, atol=1e-4)
    assert_values(np.sum(gradient(pool, ramp()) * ramp()), 56, atol=1e-4)


def test_max_compares_interpolated_samples_not_weighted_corners():
    assert_values(roi_align(ramp(), point(1.5, 1.5), 1, sampling_ratio=1, mode="max"), 11.5)


def test_max_has_no_floor():
    assert_values(roi_align(-1e6 * ramp(), [[0, 0, 2, 2]], 1, mode="max"), -1e6)


@pytest.mark.parametrize("box", [[-4, 0, 2, 2], [4, 4, 6, 10], [-1e5, -1e5, 1e5, 1e5]], ids=str)
def test_an_outside_sample_beats_negative_ones_and_takes_the_gradient_away(box):
    def pool(x):
        return roi_align(x, [box], 1, mode="max")

    assert_values(pool(-ramp()), 0, atol=0)
    assert_values(gradient(pool, -ramp()), 0, atol=0)


def test_the_first_of_equal_samples_takes_the_gradient():
    tied = from_rows([[1, 2, 7], [7, 7, 3]])
    grad = gradient(lambda x: roi_align(x, [[0, 0, 3, 2]], 1, mode="max"), tied)
    assert_values(grad, [[0, 0, 1], [0, 0, 0]])


@pytest.mark.parametrize(
    ("box", "expected"),
    [([-3, 0, 2, 2], [[0, 0], [0, 0]]), ([0, 0, 5, 2], [[1, 0], [0, 0]]),
     ([0, -3, 2, 2], [[0, 0], [0, 0]]), ([0, 0, 2, 5], [[1, 0], [0, 0]])],
    ids=["left", "right", "above", "below"],
)  # fmt: skip
def test_a_tie_between_an_outside_sample_and_a_zero_goes_to_the_first(box, expected):
    zeros = from_rows(np.zeros((2, 2)))
    assert_values(gradient(lambda x: roi_align(x, [box], 1, mode="max"), zeros), expected)


def test_an_outside_sample_at_the_end_of_a_row_comes_before_the_next_row():
    features = from_rows([[-1, -1], [0, -1]])
    assert_values(gradient(lambda x: roi_align(x, [[0, 0, 5, 2]], 1, mode="max"), features), 0)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_features_do_not_round_the_positions(dtype):
    features = np.zeros((1, 1, 4000, 1), as_numpy(dtype))
    features[0, 0, 3002] = 1
    pooled = roi_align(features, point(0, 3001.25), 1, sampling_ratio=1)
    assert float(pooled[0, 0, 0, 0]) == 0.25


def test_ps_roi_align_gives_each_bin_its_own_channel():
    pooled = ps_roi_align(channel_numbers(12), [[1, 1, 7, 7]], (2, 3))
    assert_values(pooled[..., 0], [[0, 1, 2], [3, 4, 5]])
    assert_values(pooled[..., 1], [[6, 7, 8], [9, 10, 11]])


def test_ps_roi_align_takes_off_half_a_pixel():
    # Bin centres at 2 and 4 on both axes, less a half.
    pooled = ps_roi_align(np.tile(ramp(), 4), [[1, 1, 5, 5]], 2)
    assert_values(pooled, [[11.5, 13.5], [23.5, 25.5]])
