"""Corners and enclosing boxes against OpenCV's. corners/record.py made the recording."""

from pathlib import Path

import numpy as np
import pytest

from tf_roiops import enclosing_rotated_box, rotated_box_corners, rotated_iou

RECORDED = dict(np.load(Path(__file__).parent / "corners/opencv.npz"))
OPENCV = {"clockwise": True, "angle_unit": "degrees"}


def test_corners_are_opencvs_which_start_at_the_bottom_left():
    corners = rotated_box_corners(RECORDED["boxes"], **OPENCV)
    np.testing.assert_allclose(np.roll(corners, 1, -2), RECORDED["corners"], atol=1e-3)


@pytest.mark.parametrize("count", [4, 5, 9, 32])
def test_the_enclosing_box_is_opencvs(count):
    expected = RECORDED[f"enclosing_{count}"]
    boxes = enclosing_rotated_box(RECORDED[f"points_{count}"], **OPENCV).numpy()
    np.testing.assert_allclose(boxes[:, 2:4].prod(1), expected[:, 2:4].prod(1), rtol=1e-3)
    # Around a triangle, several boxes have the least area: twice its own.
    overlaps = rotated_iou(boxes, np.float32(expected), pairwise=False, **OPENCV).numpy()
    assert (overlaps > 0.999).mean() >= (0.6 if count < 9 else 0.9)
