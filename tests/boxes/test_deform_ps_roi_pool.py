"""`deform_ps_roi_pool` on examples small enough to check by hand."""

import numpy as np
import pytest

from tests.support import cases, harness
from tests.support.maps import assert_values, channel_numbers, coordinates, from_rows, gradient
from tests.support.mistakes import assert_refused_early
from tf_roiops import deform_ps_roi_pool

pytestmark = pytest.mark.usefixtures("device")

BOX = [[2, 3, 9, 6]]  # spans x from 1.5 to 9.5 and y from 2.5 to 6.5
COLUMN = from_rows([[10], [20], [40]])


def offsets_of(*values):
    return np.float32(values).reshape(1, 1, 1, -1)


def sample_column(offsets):
    """Reads `COLUMN` at one point, whose (x, y) is the offset less a half."""
    return deform_ps_roi_pool(COLUMN, [[0, 0, 0, 0]], offsets, 1, sampling_ratio=1, offset_scale=1)


def with_offsets(case, index, value):
    offsets = case.arrays["offsets"].copy()
    offsets[index] = value
    return case.replace(offsets=offsets)


@pytest.mark.parametrize(
    ("options", "mean"),
    [({"sampling_ratio": 1}, [2.5, 1.5]), ({"sampling_ratio": (2, 1)}, [3.5, 1.5]), ({}, [4, 4.5])],
)
def test_samples_start_at_the_corner_of_the_bin(options, mean):
    assert_values(deform_ps_roi_pool(coordinates(12, 12), BOX, None, 1, **options), mean)


def test_offsets_are_x_then_y_in_tenths_of_the_box():
    pooled = deform_ps_roi_pool(coordinates(12, 12), BOX, offsets_of(1, -2), 1)
    assert_values(pooled, [4 - 2 * 0.4, 4.5 + 0.8])


def test_the_gradient_of_an_offset_is_the_slope_times_its_reach():
    grad = gradient(lambda d: deform_ps_roi_pool(coordinates(12, 12), BOX, d, 1), offsets_of(0, 0))
    assert_values(grad, [0.8, 0.4])


def test_corners_are_rounded_before_they_are_scaled():
    options = {"spatial_scale": 0.5, "sampling_ratio": 1}
    pooled = deform_ps_roi_pool(coordinates(8, 8), [[2.5, 4.4, 9, 9]], None, 1, **options)
    assert_values(pooled, [1.5, 1])


def test_an_inverted_box_is_a_tenth_of_a_pixel():
    pooled = deform_ps_roi_pool(coordinates(8, 8), [[5, 4, 1, 1]], None, 1, sampling_ratio=2)
    assert_values(pooled, [3.525, 4.525])


def test_each_class_moves_its_own_run_of_channels():
    features = np.tile(coordinates(12, 12), 2)
    pooled = deform_ps_roi_pool(features, BOX, offsets_of(1, 0, 0, 1), 1)
    assert_values(pooled, [4, 5.3, 4.4, 4.5])


def test_only_valid_samples_count_in_the_divisor():
    assert_values(deform_ps_roi_pool(np.ones((1, 4, 4, 1), "f"), BOX, None, 1), 1)


@pytest.mark.parametrize(
    ("y", "value", "slope"),
    [(-0.75, 0, 0), (-0.5, 10, 0), (0, 10, 10), (0.5, 15, 10), (1, 20, 20), (2, 40, 0),
     (2.5, 40, 0), (2.75, 0, 0)],
)  # fmt: skip
def test_samples_reach_half_a_pixel_out_and_slopes_look_to_the_right(y, value, slope):
    offsets = offsets_of(0.5, y + 0.5)
    assert_values(sample_column(offsets), value)
    assert_values(gradient(sample_column, offsets), [0, slope])


def test_groups_need_not_be_square():
    pooled = deform_ps_roi_pool(channel_numbers(6), [[0, 0, 6, 6]], None, (3, 4), group_size=(2, 3))
    assert_values(pooled, [[0, 0, 1, 2], [0, 0, 1, 2], [3, 3, 4, 5]])


@pytest.mark.parametrize(("bins", "parts"), [(22, 22), (23, 23), (29, 29), (5, 2), (2, 5)])
@pytest.mark.parametrize("axis", [0, 1])
def test_the_part_of_a_bin_comes_from_exact_division(bins, parts, axis):
    # With floats, floor(i / bins * parts) is one too low for some i at 22, 23 and 29 bins.
    size, grid = np.roll([bins, 1], axis), np.roll([parts, 1], axis)
    offsets = np.zeros((1, *grid, 2), "f")
    offsets[..., 1 - axis] = np.arange(parts).reshape(grid)

    def pool(offsets):
        options = {"group_size": 1, "offset_scale": 0.25}  # a pixel per unit, in a box of 4
        box = [[2, 2, 5, 5]]
        return deform_ps_roi_pool(coordinates(40, 40), box, offsets, size.tolist(), **options)

    moves = (pool(offsets) - pool(None))[..., axis]
    assert_values(moves, np.arange(bins) * parts // bins, atol=1e-4)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("channel", [2, 3], ids=["x", "y"])
def test_a_non_finite_offset_gives_nan_only_in_its_part_and_class(channel, value):
    case = cases.small("deform_ps_roi_pool")  # a part for each bin, a class for each depth
    real = case.arrays["boxes"][:, 0] >= 0
    output = harness.function_of(case)(**with_offsets(case, np.s_[:, 2, 1, channel], value).arrays)
    users = np.zeros(case.output.shape, bool)
    users[real, 2, 1, 1] = True
    np.testing.assert_array_equal(np.isnan(output), users)
    harness.assert_close(output.numpy()[~users], case.output[~users])


@pytest.mark.parametrize("value", [2.0**32, -1e19, 3e38])
def test_a_huge_offset_is_just_outside_the_map(value):
    case, index = cases.small("deform_ps_roi_pool"), np.s_[:, 1, :, ::3]
    tensors = harness.tensors_of(with_offsets(case, index, value))
    harness.check(with_offsets(case, index, 1e6), tensors=tensors)


@pytest.mark.parametrize("ratio", [0, -1])
def test_there_is_no_adaptive_sampling(ratio):
    case = cases.small("deform_ps_roi_pool")
    function = harness.function_of(case, sampling_ratio=ratio)
    assert_refused_early(function, harness.tensors_of(case), "sampling_ratio")
