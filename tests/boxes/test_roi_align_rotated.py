"""`roi_align_rotated` on examples small enough to check by hand."""

import numpy as np
import pytest

from tests.support.maps import assert_values, coordinates, ramp
from tf_roiops import roi_align_rotated

pytestmark = pytest.mark.usefixtures("device")


def test_no_angle_crops_the_box_around_its_centre():
    pooled = roi_align_rotated(ramp(), [[2.5, 2, 3, 2, 0]], (2, 3))
    assert_values(pooled, [[8, 9, 10], [14, 15, 16]])


@pytest.mark.parametrize(
    ("angle", "options", "step_y"),
    [
        (np.pi / 2, {}, -1),
        (np.pi / 2, {"clockwise": True}, 1),
        (-np.pi / 2, {}, 1),
        (90, {"angle_unit": "degrees"}, -1),
        (450, {"angle_unit": "degrees", "clockwise": True}, 1),
    ],
)
def test_a_positive_quarter_turn_points_the_box_up_the_screen(angle, options, step_y):
    pooled = roi_align_rotated(coordinates(9, 9), [[3.5, 4.5, 3, 1, angle]], (1, 3), **options)
    assert_values(pooled, [[4 - step_y, 3], [4, 3], [4 + step_y, 3]])


def test_bins_follow_the_turned_axes():
    # A 3-4-5 triangle: 5 along the box is 4 to the right and 3 up; 5 down it is 3 right, 4 down.
    box = [[10.5, 10.5, 20, 20, np.arctan2(3, 4)]]
    pooled = roi_align_rotated(coordinates(21, 21), box, 2, sampling_ratio=1)
    assert_values(pooled, [[[9, 3], [3, 11]], [[17, 9], [11, 17]]])


def test_the_scale_applies_to_the_centre_and_size_but_not_the_angle():
    box = [[14, 18, 12, 4, np.pi / 2]]
    pooled = roi_align_rotated(coordinates(9, 9), box, (1, 3), spatial_scale=0.25)
    assert_values(pooled, [[5, 3], [4, 3], [3, 3]])


def test_the_legacy_rule_widens_a_box_to_one_pixel_about_its_centre():
    pooled = roi_align_rotated(coordinates(9, 9), [[3, 4, 0.2, -2, 0]], (1, 2), aligned=False)
    assert_values(pooled, [[4, 2.75], [4, 3.25]])


def test_a_negative_size_mirrors_the_box_at_a_fixed_ratio():
    pooled = roi_align_rotated(ramp(), [[2.5, 2, -3, 2, 0]], (2, 3), sampling_ratio=1)
    assert_values(pooled, [[10, 9, 8], [16, 15, 14]])


@pytest.mark.parametrize("size", [(-3, 2), (3, -2), (-3, -2), (0, 2)], ids=str)
def test_a_negative_size_has_no_samples_at_the_adaptive_ratio(size):
    assert_values(roi_align_rotated(ramp(), [[2.5, 2, *size, 0.3]], 2), 0, atol=0)


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4, np.pi / 2, 2.5])
def test_a_huge_box_still_finds_its_samples_on_the_map(angle):
    # Samples have unit density, and are valid over 101 x 121 pixels less rounding at the rim.
    box = np.array([[60.25, 50.25, 2.0**19, 2.0**19, angle]])
    pooled = roi_align_rotated(np.ones((1, 100, 120, 1)), box, 1)
    assert_values(pooled * 2.0**38, 101 * 121, atol=60)
