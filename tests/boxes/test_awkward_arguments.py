"""Legal forms that are easy to misread, and sizes at which simple loops go wrong."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_roiops

MAPS = np.ones((2, 4, 4, 3), np.float32)
BOX = [0.0, 0, 2, 2]


@pytest.mark.parametrize(
    ("make_boxes", "shape"),
    [
        (lambda: tf.ragged.constant([[], []]), [2, None, 5, 5, 3]),
        (lambda: [np.array([]), np.array([])], [0, 5, 5, 3]),
        (lambda: [[], []], [2, 0, 5, 5, 3]),
    ],
)
def test_images_that_all_lack_boxes(make_boxes, shape):
    assert tf_roiops.roi_align(MAPS, make_boxes(), 5).shape.as_list() == shape


def test_a_list_of_the_wrong_length_names_boxes():
    with pytest.raises(
        ValueError, match="boxes must have an entry for each of the 2 images, got 3"
    ):
        tf_roiops.roi_align(MAPS, [np.array([BOX])] * 3, 2)


@pytest.mark.parametrize("layout", [tf.ragged.constant, lambda rows: list(map(np.array, rows))])
def test_levels_must_be_split_among_images_as_the_boxes_are(layout):
    boxes, levels = layout([[BOX, BOX], [BOX]]), layout([[0], [1, 1]])
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="levels must have"):
        tf_roiops.multilevel_roi_align([MAPS, MAPS], boxes, 2, spatial_scales=[1, 1], levels=levels)


def test_a_bin_of_a_million_pixels_does_not_drift(cpu):
    ones = tf.ones([1, 1000, 1000, 16])
    assert_allclose(tf_roiops.roi_align(ones, [[0, 0, 1000, 1000]], 1), 1, rtol=1e-4)
    assert_allclose(tf_roiops.roi_align_rotated(ones, [[500, 500, 1000, 1000, 0]], 1), 1, rtol=1e-4)
    assert_allclose(tf_roiops.ps_roi_align(ones, [[0, 0, 1000, 1000]], (1, 2)), 1, rtol=1e-4)
    column = tf.ones([1, 1_000_000, 1, 1])
    assert_allclose(tf_roiops.roi_align(column, [[0, 0, 1, 1e6]], 1), 1, rtol=1e-4)


def test_a_huge_slanted_box_on_a_thin_map_ends(cpu):
    length, side = 400_000, 1e6
    boxes = [[length / 2, 0, side, side, 0.785]]
    pooled = tf_roiops.roi_align_rotated(tf.ones([1, 1, length, 1], tf.float64), boxes, 1)
    # Samples are a pixel apart, and count from a pixel above the row to a pixel below it.
    assert_allclose(pooled * side**2, 2 * length, rtol=1e-2)


def test_a_size_may_be_an_array_of_no_dimensions():
    assert tf_roiops.roi_align(MAPS, [[BOX], [BOX]], np.array(3)).shape[2:4] == (3, 3)


def test_uneven_nested_lists_are_refused_with_the_cure():
    with pytest.raises(ValueError, match="an array for each"):
        tf_roiops.roi_align(MAPS, [[BOX, BOX], [BOX]], 2)
