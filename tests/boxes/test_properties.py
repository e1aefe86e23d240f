"""Relations between ops, and symmetries, on seeded input. None of them uses the reference."""

import functools

import numpy as np
import pytest

import tf_roiops
from tests.boxes import layouts
from tests.boxes.cases import BOX_OPS
from tests.support import cases, harness

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.parametrize("seed", range(300, 304))]


output_of = functools.partial(harness.output_of, dtype="float64")


@pytest.mark.parametrize("op", BOX_OPS)
def test_a_row_does_not_depend_on_the_other_boxes(op, seed):
    case = cases.make(op, seed)
    rows = np.random.default_rng(seed).integers(len(case.arrays["boxes"]), size=40)
    shuffled = output_of(layouts.take_rows(case, rows), dtype="float32")
    np.testing.assert_array_equal(shuffled, output_of(case, dtype="float32")[rows])


def test_mirroring_the_map_and_the_boxes_mirrors_the_bins(seed):
    # Only boxes on the map: the margins before and after it are not alike.
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((1, 9, 14, 5))
    boxes = np.sort(rng.uniform(0, [14, 9], (20, 2, 2)), axis=1).reshape(20, 4)
    mirrored = boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [14, 0, 14, 0]
    harness.assert_close(
        tf_roiops.roi_align(features[:, :, ::-1], mirrored, (3, 4))[:, :, ::-1],
        tf_roiops.roi_align(features, boxes, (3, 4)),
    )


def test_an_upright_rotated_box_is_an_ordinary_box(seed):
    case = cases.make("roi_align", seed).replace(mode="avg", aligned=True)
    index, low, high = np.split(case.arrays["boxes"].astype(np.float64), [1, 3], axis=1)
    boxes = np.hstack([index, (low + high) / 2, high - low, 0 * index])
    options = {name: x for name, x in case.options.items() if name != "mode"}
    rotated = cases.of("roi_align_rotated", case.arrays | {"boxes": boxes}, options)
    harness.assert_close(output_of(rotated), output_of(case))


def test_half_a_turn_reverses_the_bins(seed):
    case = cases.make("roi_align_rotated", seed)
    boxes = case.arrays["boxes"].astype(np.float64)
    boxes[:, 5] += 180 if case.options["angle_unit"] == "degrees" else np.pi
    harness.assert_close(output_of(case.replace(boxes=boxes))[:, ::-1, ::-1], output_of(case))


def test_a_pyramid_of_one_map_is_roi_align(seed):
    case = cases.make("roi_align", seed).replace(mode="avg")
    options = {name: x for name, x in case.options.items() if name != "mode"}
    options["spatial_scales"] = [options.pop("spatial_scale")]
    boxes = case.arrays["boxes"]
    arrays = {"features": [case.arrays["features"]], "levels": np.zeros(len(boxes), np.int32)}
    pyramid = cases.of("multilevel_roi_align", case.arrays | arrays, options)
    harness.assert_close(output_of(pyramid), output_of(case))


def test_ps_roi_align_picks_one_channel_of_roi_align_for_each_bin(seed):
    case = cases.make("ps_roi_align", seed)
    whole = output_of(cases.of("roi_align", case.arrays, case.options))
    split = whole.reshape(*whole.shape[:3], -1, *whole.shape[1:3])
    harness.assert_close(output_of(case), np.einsum("kijdij->kijd", split))


def test_no_offsets_are_zero_offsets(seed):
    case = cases.make("deform_ps_roi_pool", seed)
    case = case.replace(offsets=np.zeros((len(case.arrays["boxes"]), 2, 3, 2)))
    harness.assert_close(output_of(case.replace(offsets=None)), output_of(case))
