"""`deform_conv2d` and `deform_im2col` on examples small enough to check by hand."""

import numpy as np
import pytest

from tests.support.maps import assert_values, coordinates, from_rows, gradient, ramp
from tf_roiops import deform_conv2d, deform_im2col

pytestmark = pytest.mark.usefixtures("device")

# Position, then value and slope under "zeros", then under "mxnet_v1", in the line (10, 20, 40).
BORDER_TABLE = [
    (-1.5, 0, 0, 0, 0),
    (-1, 0, 10, 0, 0),
    (-0.5, 5, 10, 0, 0),
    (0, 10, 10, 10, 10),
    (1, 20, 20, 20, 20),
    (1.25, 25, 20, 25, 20),
    (2, 40, -40, 40, 0),
    (2.5, 20, -40, 40, 0),
    (3, 0, 0, 0, 0),
]


def everywhere(height, width, values):
    return np.tile(np.float32(values), (1, height, width, 1))


@pytest.mark.parametrize("row", BORDER_TABLE, ids=lambda row: str(row[0]))
@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
@pytest.mark.parametrize("axis", [0, 1], ids=["y", "x"])
@pytest.mark.parametrize("op", ["deform_im2col", "deform_conv2d"])
def test_values_and_slopes_near_the_border(op, axis, border, row):
    line = from_rows(np.expand_dims([10, 20, 40], 1 - axis))
    offsets = np.roll(everywhere(1, 1, [row[0], 0]), axis)

    def sample(offsets):
        if op == "deform_im2col":
            return deform_im2col(line, offsets, 1, strides=3, border=border)
        return deform_conv2d(line, offsets, np.ones((1, 1, 1, 1), "f"), strides=3, border=border)

    value, slope = row[1:3] if border == "zeros" else row[3:]
    assert_values(sample(offsets), value)
    assert_values(gradient(sample, offsets)[..., axis], slope)


def test_offsets_are_y_then_x_in_pixels():
    columns = deform_im2col(coordinates(5, 5), everywhere(5, 5, [1.5, -0.25]), 1)
    assert_values(columns[0, 2, 2], [3.5, 1.75])


def test_offsets_list_every_tap_of_one_group_before_the_next_group():
    features = np.tile(ramp(1, 9), 2)
    offsets = everywhere(1, 8, [0, 1, 0, 2, 0, 4, 0, 6])
    # Tap 0 reads x = 0 + 1 and 0 + 4 for its two channels; tap 1 reads 1 + 2 and 1 + 6.
    assert_values(deform_im2col(features, offsets, (1, 2), padding="VALID")[0, 0, 0], [2, 5, 4, 8])


def test_the_mask_is_a_plain_factor_of_any_sign():
    def columns(mask):
        return deform_im2col(ramp(1, 3), everywhere(1, 1, [0] * 6), (1, 3), mask, padding="VALID")

    mask = everywhere(1, 1, [-2, 0, 5])
    assert_values(columns(mask), [-2, 0, 15])
    assert_values(gradient(columns, mask), [1, 2, 3])


def test_channels_first_columns_vary_the_tap_fastest():
    features = np.float32([[1, 2, 3], [10, 20, 30]]).reshape(1, 2, 1, 3)
    offsets = np.zeros((1, 4, 1, 2), "f")
    columns = deform_im2col(features, offsets, (1, 2), padding="VALID", data_format="NCHW")
    assert_values(columns, [[1, 2], [2, 3], [10, 20], [20, 30]])


def test_same_padding_puts_the_odd_pixel_at_the_end():
    columns = deform_im2col(ramp(1, 4), everywhere(1, 2, [0] * 6), (1, 3), strides=2)
    assert_values(columns, [[1, 2, 3], [3, 4, 0]])


def test_a_tap_in_the_padding_can_move_back_onto_the_map():
    columns = deform_im2col(ramp(1, 2), everywhere(1, 4, [0, 2]), 1, padding=((0, 0), (2, 0)))
    assert_values(columns, [1, 2, 0, 0])


def test_a_small_convolution_and_its_filter_gradient():
    def convolve(filters):
        # Each tap moves half a pixel to the right: the samples are 1.5, 2.5, 4.5 and 5.5.
        return deform_conv2d(
            ramp(2, 3), everywhere(1, 1, [0, 0.5] * 4), filters, padding="VALID", strides=2
        )

    filters = np.float32([1, 10, 100, 1000]).reshape(2, 2, 1, 1)
    assert_values(convolve(filters), 1.5 + 25 + 450 + 5500)
    assert_values(gradient(convolve, filters), [[1.5, 2.5], [4.5, 5.5]])


def test_each_group_of_outputs_reads_its_own_run_of_channels():
    features, filters = everywhere(1, 1, [1, 2, 4, 8]), np.ones((1, 1, 2, 4), "f")
    assert_values(deform_conv2d(features, everywhere(1, 1, [0, 0]), filters), [3, 3, 12, 12])
