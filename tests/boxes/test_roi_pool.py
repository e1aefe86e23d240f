"""`roi_pool` and `ps_roi_pool` on examples small enough to check by hand."""

import numpy as np
import pytest

from tests.support import cases, harness
from tests.support.family import values
from tests.support.maps import (
    assert_values,
    channel_numbers,
    coordinates,
    from_rows,
    gradient,
    ramp,
)
from tf_roiops import ps_roi_pool, roi_pool

pytestmark = pytest.mark.usefixtures("device")


def test_a_box_includes_its_last_row_and_column():
    assert_values(roi_pool(ramp(), [[1, 1, 4, 4]], 2), [[15, 17], [27, 29]])


def test_neighbouring_bins_share_a_pixel_that_their_edge_crosses():
    def pool(x):
        return roi_pool(x, [[0, 0, 2, 0]], (1, 2))

    assert_values(pool(from_rows([[1, 9, 2]])), [9, 9])
    assert_values(gradient(pool, from_rows([[1, 9, 2]])), [0, 2, 0])


def test_corners_are_scaled_and_then_rounded_with_halves_away_from_zero():
    assert_values(roi_pool(coordinates(8, 8), [[0, 0, 5, 9]], 1, spatial_scale=0.5), [5, 3])
    # -0.5 becomes -1, so the first of three bins lies outside.
    assert_values(roi_pool(ramp(1, 4), [[-0.5, 0, 1, 0]], (1, 3)), [0, 1, 2])


def test_the_float_just_below_a_half_rounds_down():
    below = np.nextafter(np.float32(0.5), np.float32(0))
    assert_values(roi_pool(ramp(1, 4), np.float32([[0, 0, below, 0]]), 1), 1)


def test_an_inverted_box_is_the_pixel_at_its_first_corner():
    assert_values(roi_pool(ramp(), [[3, 2, 0, 0]], 2), 16)


def test_a_bin_is_clipped_to_the_map_and_may_be_negative():
    assert_values(roi_pool(-ramp(), [[-9, -9, 20, 20]], 1), -1)


@pytest.mark.parametrize("value", [-np.inf, np.finfo(np.float32).min])
def test_the_lowest_values_can_win(value):
    def pool(x):
        return roi_pool(x, [[0, 0, 1, 0]], 1)

    assert_values(pool(from_rows([[value, value]])), value)
    assert_values(gradient(pool, from_rows([[value, value]])), [1, 0])


def test_the_first_of_equal_pixels_takes_the_gradient():
    grad = gradient(lambda x: roi_pool(x, [[0, 0, 2, 1]], 1), from_rows([[1, 2, 7], [7, 7, 3]]))
    assert_values(grad, [[0, 0, 1], [0, 0, 0]])


@pytest.mark.parametrize(
    ("size", "dtype", "overshoots"),
    [(57, "float32", True), (57, "float64", False), (29, "float32", False), (29, "float64", True),
     (57, "float16", True), (29, "bfloat16", False)],
)  # fmt: skip
def test_the_last_bin_edge_rounds_as_it_does_in_other_libraries(size, dtype, overshoots):
    # 7 * (size / 7) can come out just above `size`, which the ceiling takes to the next pixel.
    features = ramp(1, 64, harness.as_numpy(dtype))
    pooled = roi_pool(features, [[0, 0, size - 1, 0]], (1, 7))
    assert float(pooled[0, 0, -1, 0]) == size + overshoots


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("convention", [None, "mxnet", "torchvision"])
def test_bin_edges_round_like_the_plain_formulas_for_every_box_size(convention, dtype):
    # A fused multiply-add, or a reciprocal in place of the division, moves some of these edges.
    features = values(np.random.default_rng(0), (1, 2, 140, 1)).astype(dtype)
    boxes = np.float32([[0, x, 0, x + width, 1] for x in (0, 3, 11) for width in range(128)])
    options = {"convention": convention, "group_size": 1} if convention else {}
    op = "ps_roi_pool" if convention else "roi_pool"
    for bins in 3, 7:
        arrays = {"features": features, "boxes": boxes}
        harness.check(cases.of(op, arrays, options | {"output_size": (1, bins)}), dtype)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [[11.5, 13.5], [23.5, 25.5]]),
     ({"convention": "torchvision"}, [[11.5, 12.5], [17.5, 18.5]])],
    ids=["mxnet", "torchvision"],
)  # fmt: skip
def test_the_conventions_differ_on_whether_a_box_includes_its_end(options, expected):
    assert_values(ps_roi_pool(np.tile(ramp(), 4), [[1, 1, 4, 4]], 2, **options), expected)


@pytest.mark.parametrize(("convention", "mean"), [("mxnet", 2.5), ("torchvision", 2)])
def test_mxnet_rounds_before_scaling_and_torchvision_after(convention, mean):
    # MXNet covers [1.5, 4), pixels 1 to 3, and [1, 5); torchvision pixels 2 to 3 and 1 to 3.
    pooled = ps_roi_pool(
        coordinates(8, 8), [[2, 3, 8.6, 7]], 1, spatial_scale=0.5, convention=convention
    )
    assert_values(pooled, [4.5 - mean, mean])


def test_the_mean_counts_only_pixels_on_the_map():
    def pool(x):
        return ps_roi_pool(x, [[-5, -5, 1, 0]], 1)

    assert_values(pool(ramp(2, 3)), 1.5)
    assert_values(gradient(pool, ramp(2, 3)), [[0.5, 0.5, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    ("box", "expected"), [([0, 0, 3, 3], [[0.25, 0.25, 0]] * 2 + [[0, 0, 0]]), ([2, 2, 3, 3], 0)]
)
def test_torchvision_never_reads_the_last_row_or_column(box, expected):
    def pool(x):
        return ps_roi_pool(x, [box], 1, convention="torchvision")

    assert_values(pool(ramp(3, 3)), np.sum(np.multiply(expected, ramp(3, 3).squeeze())))
    assert_values(gradient(pool, ramp(3, 3)), expected)


@pytest.mark.parametrize("convention", ["mxnet", "torchvision"])
@pytest.mark.parametrize(
    ("output_size", "group_size", "first_depth"),
    [
        ((2, 3), None, [[0, 1, 2], [3, 4, 5]]),
        ((3, 4), (2, 3), [[0, 0, 1, 2], [0, 0, 1, 2], [3, 3, 4, 5]]),
        ((2, 2), (2, 3), [[0, 1], [3, 4]]),
    ],
)
def test_each_bin_reads_the_channel_of_its_group(output_size, group_size, first_depth, convention):
    pooled = ps_roi_pool(
        channel_numbers(12),
        [[0, 0, 6, 6]],
        output_size,
        group_size=group_size,
        convention=convention,
    )
    assert_values(pooled, np.stack([first_depth, np.add(first_depth, 6)], axis=-1))
