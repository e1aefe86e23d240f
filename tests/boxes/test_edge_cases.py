"""Odd but valid input to all box ops: padding, empty tensors, degenerate and huge boxes."""

import numpy as np
import pytest

from tests.boxes import layouts
from tests.boxes.cases import BOX_VARIANTS
from tests.boxes.edge_cases import slice_features, with_corners
from tests.support import cases, harness
from tests.support.framework import flatten, map_structure
from tests.support.harness import assert_all_zero

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture(params=BOX_VARIANTS)
def case(request):
    return cases.small(request.param)


@pytest.mark.parametrize("coordinate", [3.0, np.nan, np.inf, -1e30])
def test_a_padding_row_is_zero_and_passes_no_gradient_whatever_it_holds(case, coordinate):
    case = layouts.with_box_entries(case, np.s_[::3], coordinate)
    case = layouts.with_box_entries(case, np.s_[::3, 0], -1)
    grad_output = case.grad_output.copy()
    grad_output[::3] = np.nan
    output, gradients = harness.run_case(case, grad_output=grad_output)
    np.testing.assert_array_equal(output[::3], 0)
    harness.assert_close(output, case.output)
    map_structure(harness.assert_close, gradients, case.gradients)


@pytest.mark.parametrize("name", layouts.NAMES)
def test_no_boxes_give_an_empty_output_and_zero_gradients(case, name):
    layout = layouts.make(name, layouts.take_rows(case, []))
    function = layout.flat_function(harness.function_of(case))
    assert_all_zero(layout.case, (0, *case.output.shape[1:]), function)


def test_no_images_give_an_empty_output(case):
    empty = slice_features(layouts.take_rows(case, []), np.s_[:0])
    assert_all_zero(empty, (0, *case.output.shape[1:]))


def test_padding_rows_need_no_image(case):
    padding = slice_features(layouts.with_box_entries(case, np.s_[:, 0], -1), np.s_[:0])
    assert_all_zero(padding, case.output.shape)


def test_no_channels_give_an_empty_output_and_zero_gradients(case):
    assert_all_zero(slice_features(case, np.s_[..., :0]), (*case.output.shape[:3], 0))


@pytest.mark.parametrize("index", [np.s_[:, :0], np.s_[:, :, :0]], ids=["height", "width"])
def test_a_map_without_pixels_gives_zeros(case, index):
    assert_all_zero(slice_features(case, index), case.output.shape)


@pytest.mark.parametrize(
    "index", [np.s_[:, :1], np.s_[:, :, :1], np.s_[:, :1, :1]], ids=["row", "column", "pixel"]
)
def test_a_map_may_be_one_pixel_across(case, index):
    case = with_corners(slice_features(case, index), [[-0.3, -0.2, 1.4, 1.3], [0.1, 0.2, 4.3, 5.2]])
    harness.check(case, "float64")


def test_a_box_far_outside_gives_zeros(case):
    far = with_corners(case, [[9e5, 9e5, 1e6, 1e6], [-900, 1, -800, 4], [1, 800, 4, 900]])
    assert_all_zero(far, (3, *case.output.shape[1:]))


def test_a_box_many_times_the_map_matches_the_reference(case):
    corners = [[-90.3, -70.1, 81.2, 100.7], [2.2, -300.4, 4.3, 310.1], [1.1, 2.3, 250.2, 4.6]]
    harness.check(with_corners(case, corners), "float64")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_huge_boxes_finish_with_a_finite_result(case, dtype):
    # Visiting each of the 10^12 samples or pixels of one of these would never end.
    big = 5e5
    corners = [[-big, -big, big, big], [0, 0, 2 * big, 2 * big], [big, big, -big, -big]]
    corners += [[-big, 2, big, 3], [2, -big, 3, big], [-2 * big, -2 * big, 3, 3]]
    case = with_corners(case, corners)
    result = harness.run_case(case, dtype)
    assert all(np.isfinite(array).all() for array in flatten(result))


def test_the_limit_on_coordinates_is_in_map_pixels(case):
    beyond_in_the_image = with_corners(case, [[2**19, 2**19, 2**19 + 8, 2**19 + 8]])
    assert beyond_in_the_image.arrays["boxes"].max() > 2**20
    assert_all_zero(beyond_in_the_image, (1, *case.output.shape[1:]))


def test_hundreds_of_boxes_on_one_spot_add_up_their_gradients_in_float32(case):
    # In bfloat16 a running sum stops growing after 256 equal terms.
    case = with_corners(case, [[1.2, 1.3, 4.6, 4.4]])
    _, once = harness.run_case(case)
    many = layouts.take_rows(case, [0] * 600)
    _, summed = harness.run_case(many, "bfloat16")
    expected = harness.each(lambda x: 600 * x, once["features"])
    map_structure(harness.assert_close, summed["features"], expected)
