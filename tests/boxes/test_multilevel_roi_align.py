"""Which map `multilevel_roi_align` picks for a box, and how it takes its pyramid."""

import numpy as np
import pytest

from tests.support import cases, harness
from tests.support.framework import constant
from tests.support.maps import assert_values, coordinates
from tests.support.mistakes import assert_refused_early
from tf_roiops import layers, multilevel_roi_align

pytestmark = pytest.mark.usefixtures("device")

SCALES = [1 / 4, 1 / 8, 1 / 16, 1 / 32]


def pyramid():
    """Each map of a 1024-pixel image is filled with its level: 2, 3, 4 and 5."""
    return [np.full((1, 1024 >> level, 1024 >> level, 1), level, "f") for level in range(2, 6)]


def level_of(box, **options):
    options = {"spatial_scales": SCALES, "sampling_ratio": 1} | options
    return multilevel_roi_align(pyramid(), np.float32([box]), 1, **options)


@pytest.mark.parametrize(
    ("size", "level"),
    [(1, 2), (111, 2), (112, 3), (223.9, 3), (224, 4), (447, 4), (448, 5), (1000, 5)],
)
def test_the_level_rises_each_time_the_size_doubles(size, level):
    assert_values(level_of([8, 8, 8 + size, 8 + size]), level)


def test_the_size_is_the_root_of_the_area():
    assert_values(level_of([0, 0, 896, 56]), 4)


def test_the_canonical_size_goes_to_the_canonical_level():
    assert_values(level_of([0, 0, 50, 50], canonical_size=50, canonical_level=3), 3)


def test_a_size_within_rounding_of_a_threshold_counts_as_on_it():
    maps = [x.astype(np.float64) for x in pyramid()]
    boxes = np.outer([224 * (1 - 1e-7), 224 * (1 - 1e-5)], [0, 0, 1, 1])
    assert_values(multilevel_roi_align(maps, boxes, 1, spatial_scales=SCALES), [4, 3])


@pytest.mark.parametrize("box", [[9, 9, 9, 900], [900, 9, 9, 900], [9, 900, 900, 9]], ids=str)
def test_a_box_of_zero_or_negative_area_goes_to_the_finest_map(box):
    assert_values(level_of(box), 2)


def test_a_box_inverted_on_both_axes_has_a_positive_area():
    assert_values(level_of([900, 900, 9, 9]), 5)


def test_the_size_of_a_relative_box_is_measured_in_image_pixels():
    assert_values(level_of([0, 0, 0.25, 0.25], box_format="rel_xyxy", image_size=(1024, 1024)), 4)


def test_levels_replace_the_size_rule_and_free_the_scales():
    maps, boxes = [coordinates(20, 20)] * 2, [[0, 0, 10, 20]] * 2
    pooled = multilevel_roi_align(maps, boxes, 1, spatial_scales=[0.3, 0.7], levels=[1, 0])
    assert_values(pooled, [[6.5, 3], [2.5, 1]])


def test_a_padding_row_may_have_any_level():
    boxes = [[-1, 0, 0, 9, 9], [0, 0, 0, 9, 9]]
    pooled = multilevel_roi_align(pyramid(), boxes, 1, spatial_scales=SCALES, levels=[-1, 1])
    assert_values(pooled, [0, 3])


def test_a_map_without_boxes_gets_a_gradient_of_zeros():
    def pool(features):
        return multilevel_roi_align(features, [[0, 0, 224, 224]], 1, spatial_scales=SCALES)

    _, gradients = harness.run(pool, {"features": [constant(x) for x in pyramid()]}, ["features"])
    assert_values([abs(x).sum() for x in gradients["features"]], [0, 0, 1, 0])


@pytest.mark.parametrize(
    "in_graph", [False, pytest.param(True, marks=pytest.mark.tensorflow)], ids=["eager", "graph"]
)
def test_dicts_are_matched_by_key(in_graph):
    case = cases.small("multilevel_roi_align")
    keys = ["p8", "p9", "p10"]  # not in sorted order, which is the order that tf.nest imposes
    scales = dict(zip(keys, case.options["spatial_scales"], strict=True))

    def pool(features, boxes):
        function = harness.function_of(case, spatial_scales=scales)
        tensors = {"features": dict(zip(keys[::-1], features[::-1], strict=True)), "boxes": boxes}
        return (harness.with_unknown_sizes(function) if in_graph else function)(**tensors)

    harness.check(case, function=pool)


@pytest.mark.parametrize(
    "scales",
    [SCALES[:3], SCALES[::-1], [1 / 4, 1 / 8, 1 / 16, 1 / 64], [0.3, 0.15, 0.075, 0.0375], 0.25],
    ids=["too_few", "coarsest_first", "gap", "no_powers_of_two", "scalar"],
)
def test_the_size_rule_needs_one_scale_for_each_map_halving_each_time(scales):
    def pool(features):
        return multilevel_roi_align(features, [[0, 0, 9, 9]], 1, spatial_scales=scales)

    assert_refused_early(pool, {"features": [constant(x) for x in pyramid()]}, "spatial_scales")


@pytest.mark.parametrize(
    ("features", "scales"),
    [
        ([], []),
        ({"a": np.ones((1, 4, 4, 1), "f")}, {"b": 0.5}),
        ([np.ones((1, 4, 4, 1), "f")], [-0.5]),
    ],
    ids=["no_maps", "other_keys", "negative_scale"],
)
def test_maps_and_scales_must_pair_up_even_with_levels(features, scales):
    with pytest.raises(harness.MISTAKE, match=r"features|spatial_scales"):
        multilevel_roi_align(features, [[0, 0, 2, 2]], 1, spatial_scales=scales, levels=[0])


def test_a_dict_may_hold_maps_that_have_no_scale():
    maps, boxes = dict(zip("abcd", pyramid(), strict=True)), [[0, 0, 900, 900]]
    scales = dict(zip("ab", SCALES, strict=False))
    expected = multilevel_roi_align(pyramid()[:2], boxes, 1, spatial_scales=SCALES[:2])
    assert_values(multilevel_roi_align(maps, boxes, 1, spatial_scales=scales), expected)
    assert_values(layers.MultilevelRoIAlign(1, spatial_scales=scales)(maps, boxes), expected)
