"""Overlaps where clipping usually fails, against shapely's polygons."""

import functools

import numpy as np
import pytest
import shapely
import tensorflow as tf

import tf_roiops
from tests.overlap.reference import corners
from tests.support import harness
from tf_roiops._core import instruction_sets

COUNT = 200
matched = functools.partial(tf_roiops.rotated_iou, pairwise=False)


@pytest.fixture(params=[*instruction_sets.available(), "twin"])
def kernels(request, device):
    twin = request.param == "twin"
    with tf_roiops.portable() if twin else instruction_sets.force(request.param):
        yield request.param


def exact(firsts, seconds, mode):
    """The grid keeps GEOS robust where edges all but coincide."""
    firsts, seconds = np.array([firsts, seconds], np.float64)
    seconds[:, :2] -= firsts[:, :2]
    firsts[:, :2] = 0
    a, b = (shapely.polygons([corners(row) for row in rows]) for rows in (firsts, seconds))
    shared = shapely.area(shapely.intersection(a, b, grid_size=1e-11))
    return shared / (shapely.area(a) + (mode == "iou") * (shapely.area(b) - shared))


def moved(boxes, along, across):
    """Moves boxes along their own axes, by multiples of their sides."""
    u, v, angle = along * boxes[:, 2], across * boxes[:, 3], boxes[:, 4]
    step = [u * np.cos(angle) + v * np.sin(angle), v * np.cos(angle) - u * np.sin(angle)]
    return boxes + np.pad(np.transpose(step), [(0, 0), (0, 3)])


def slivers(boxes, rng):
    boxes[:, 2:4] = 1000, 0.01
    turns = rng.normal(size=COUNT) * 10.0 ** rng.integers(-7, -3, COUNT)
    return moved(boxes, *rng.uniform(-0.5, 0.5, (2, COUNT))) + turns[:, None] * [0, 0, 0, 0, 1]


# Each makes the second boxes, and may change the first.
PARTNERS = {
    "anywhere": lambda x, rng: x + rng.uniform(-1, 1, x.shape) * [30, 30, 1, 1, 3],
    "identical": lambda x, rng: x,
    "sides_swapped": lambda x, rng: x[:, [0, 1, 3, 2, 4]] + [0, 0, 0, 0, np.pi / 2],
    "half_a_turn": lambda x, rng: np.add(x, [0, 0, 0, 0, np.pi]),
    "barely_turned": lambda x, rng: np.add(x, [0, 0, 0, 0, 1e-7]),
    "crossed": lambda x, rng: np.add(x, [0, 0, 0, 0, np.pi / 2]),
    "sharing_an_edge": lambda x, rng: moved(x, 1, 0),
    "sharing_a_corner": lambda x, rng: moved(x, -1, 1),
    "slid_along_an_edge": lambda x, rng: moved(x, rng.uniform(-1, 1, COUNT), 0),
    "in_a_corner": lambda x, rng: moved(x, 0.25, -0.25) * [1, 1, 0.5, 0.5, 1],
    "inside": lambda x, rng: x * [1, 1, 0.01, 0.01, 0.3],
    "around": lambda x, rng: x * [1, 1, 300, 300, 0.3],
    "slivers": slivers,
}


def draw(kind, origin, dtype):
    rng = np.random.default_rng(list(PARTNERS).index(kind))
    first = np.round(rng.uniform([-50, -50, 2, 2, -4], [50, 50, 80, 80, 4], (COUNT, 5)) * 8) / 8
    first[:, :2] += origin
    first[::2, 4] = rng.choice([0, np.pi / 2, -np.pi, 1e-7, np.pi / 4], COUNT // 2)
    second = PARTNERS[kind](first, rng)
    return first.astype(dtype), second.astype(dtype)


@pytest.mark.covers("kind kernels", "kind origin dtype")
@pytest.mark.parametrize(("origin", "dtype"), [(0, "f4"), (20_000, "f4"), (20_000, "f8")])
@pytest.mark.parametrize("kind", PARTNERS)
def test_overlaps_are_shapelys_and_gradients_are_finite(kind, origin, dtype, kernels):
    first, second = draw(kind, origin, dtype)
    # The twin has no doubles with which to place a sliver.
    loose = kernels == "twin" and kind == "slivers"
    tolerance = 1e-8 if dtype == "f8" else 5e-3 if loose else 1e-5
    for mode in "iou", "iof":
        tensors = {"boxes1": tf.constant(first), "boxes2": tf.constant(second)}
        got, gradients = harness.run(functools.partial(matched, mode=mode), tensors, tensors)
        np.testing.assert_allclose(got, exact(first, second, mode), atol=tolerance, rtol=0)
        assert ((got >= 0) & (got <= 1)).all()
        assert all(np.isfinite(x).all() for x in gradients.values())
        # No pair that overlaps is rejected by its bounds.
        all_pairs = tf_roiops.rotated_iou(first[:40], second[:40], mode=mode)
        np.testing.assert_allclose(np.diag(all_pairs), got[:40], atol=1e-7)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_identical_boxes_give_exactly_one_and_no_gradient(dtype, kernels):
    boxes = draw("anywhere", 20_000, dtype)[1]
    tensors = {name: tf.constant(boxes) for name in ("boxes1", "boxes2")}
    got, gradients = harness.run(matched, tensors, tensors)
    np.testing.assert_array_equal(got, 1)
    np.testing.assert_allclose(list(gradients.values()), 0, atol=1e-5)


def test_boxes_that_touch_or_are_apart_give_exactly_zero(kernels):
    first, _ = draw("anywhere", 0, "f4")
    np.testing.assert_array_equal(matched(first, moved(first, 0.3, 1.001)), 0)
    first[:, 4] = 0
    for along, across in (1, 0), (0.5, -1), (1, 1):
        np.testing.assert_array_equal(matched(first, moved(first, along, across)), 0)


@pytest.mark.parametrize("degrees", [90, -90, 270, 450, 90 + 360 * 2**14])
def test_right_angles_in_degrees_are_exact(degrees, kernels):
    others = [[0, 0, 2, 4, degrees], [4, 0, 2, 4, degrees], [0, 2, 2, 4, degrees]]
    got = tf_roiops.rotated_iou(np.float64([[0, 0, 4, 2, 0]]), others, angle_unit="degrees")
    assert got.numpy().tolist() == [[1, 0, 0]]


@pytest.mark.parametrize("degrees", [90, 180, -90, 540])
def test_edges_that_coincide_after_quarter_turns_pull_neither_way(degrees, kernels):
    sides = [4, 2] if degrees % 180 == 0 else [2, 4]
    turned = np.float32([[0, 0, *sides, degrees], [0, 1, *sides, degrees]])
    tensors = {"boxes1": tf.constant(turned), "boxes2": tf.constant([[0.0, 0, 4, 2, 0]] * 2)}
    function = functools.partial(matched, angle_unit="degrees")
    got, gradients = harness.run(function, tensors, tensors)
    np.testing.assert_allclose(got, [1, 1 / 3], rtol=1e-7)
    for same, slid in gradients.values():
        np.testing.assert_allclose([*same, slid[0]], 0, atol=1e-6)


@pytest.mark.parametrize("scale", [2.0**-55, 2.0**50])
def test_the_unit_of_length_changes_nothing(scale, device):
    first, second = draw("anywhere", 0, "f4")
    factors = np.float32([scale] * 4 + [1])
    expected = tf_roiops.rotated_iou(first, second)
    harness.assert_close(tf_roiops.rotated_iou(first * factors, second * factors), expected)


@pytest.mark.parametrize("clockwise", [False, True])
def test_a_box_is_turned_as_roi_align_rotated_turns_it(clockwise, device):
    image = np.zeros((1, 40, 40, 1), np.float32)
    image[0, 4:16, 22:36] = 1
    box = [20, 20, 30, 6, 0.7]
    covered = tf_roiops.roi_align_rotated(image, [[box]], 1, sampling_ratio=64, clockwise=clockwise)
    share = tf_roiops.rotated_iou([box], [[29, 10, 14, 12, 0]], mode="iof", clockwise=clockwise)
    assert (share.numpy().item() > 0.2) != clockwise
    assert abs(covered.numpy().item() - share.numpy().item()) < 0.01
