"""Bad, odd and empty input to the sampling ops."""

import contextlib
import itertools

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.sampling.cases import SAMPLING_OPS
from tests.support import cases, harness
from tests.support.family import values

RULES = list(
    itertools.product(["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"])
)


@pytest.fixture(params=["native", "twin"])
def either(request, cpu):
    with tf_roiops.portable() if request.param == "twin" else contextlib.nullcontext():
        yield


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize(("mode", "padding_mode"), RULES)
@pytest.mark.parametrize("sides", [(4, 8), (1, 5), (1, 1)])
def test_every_rule_on_kinks_and_thin_maps(sides, mode, padding_mode, align_corners, either):
    rng = np.random.default_rng(0)
    grid = np.float32(rng.integers(-40, 41, (1, 200, 2)) / 8)
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    arrays = {"features": values(rng, (1, *sides, 3)), "grid": grid}
    harness.check(cases.of("grid_sample", arrays, options))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("op", SAMPLING_OPS)
def test_a_position_that_is_not_finite_spoils_only_its_own_row(op, value, either):
    case = cases.small(op)
    (name,) = case.given(case.positions)
    moved = case.arrays[name].copy()
    moved.flat[0] = value
    output, gradients = harness.run_case(case.replace(**{name: moved}))
    depth = case.maps.shape[-1] // (2 if op == "deform_aggregate" else 1)
    assert np.isnan(output.ravel()[:depth]).all() and np.isnan(gradients[name].flat[0])
    harness.assert_close(output.ravel()[depth:], case.output.ravel()[depth:])
    assert np.isfinite(gradients[case.map_name]).all()


@pytest.mark.parametrize("huge", [1e9, -3e38])
@pytest.mark.parametrize(("mode", "padding_mode"), RULES)
def test_a_huge_coordinate_is_just_far_away(mode, padding_mode, huge, either):
    arrays = {"features": np.ones((1, 5, 7, 2)), "grid": np.float32([[[huge, 0], [0, huge]]])}
    case = cases.of("grid_sample", arrays, {"mode": mode, "padding_mode": padding_mode})
    output, gradients = harness.run_case(case)
    np.testing.assert_allclose(output, padding_mode != "zeros", atol=1e-6)
    np.testing.assert_allclose(gradients["grid"], 0, atol=1e-5)


@pytest.mark.parametrize(
    ("op", "change"),
    [
        ("grid_sample", {"grid": np.s_[:, :0]}),
        ("grid_sample", {"features": np.s_[:, :0]}),
        ("grid_sample", {"features": np.s_[..., :0]}),
        ("dense_image_warp", {"image": np.s_[:, :, :0], "flow": np.s_[:, :, :0]}),
        ("deform_attention", {"locations": np.s_[:, :0], "weights": np.s_[:, :0]}),
        ("deform_aggregate", {"features": np.s_[..., :0]}),
    ],
)
def test_an_empty_tensor_gives_zeros(op, change, either):
    case = cases.small(op)
    case = case.replace(**{name: case.arrays[name][part] for name, part in change.items()})
    results = tf.nest.flatten(harness.run_case(case))
    assert not any(x.any() for x in results) and any(not x.size for x in results)


@pytest.mark.parametrize("depth", [1, 3, 6, 20])
def test_points_that_all_meet_keep_their_sum(depth, device):
    grid = np.full((1, 3000, 2), 0.125, np.float32)
    grid[:, 700:900] = -0.5
    arrays = {"features": values(np.random.default_rng(0), (1, 6, 5, depth)), "grid": grid}
    harness.check(cases.of("grid_sample", arrays, {}))


@pytest.mark.parametrize(
    ("op", "change", "message"),
    [
        ("grid_sample", {"grid": np.zeros((2, 2))}, "grid must have rank 3 or more"),
        ("grid_sample", {"grid": np.zeros((2, 4, 3))}, r"grid must end in 2 .* got \[2, 4, 3\]"),
        ("grid_sample", {"grid": np.zeros((2, 2, 4, 5))}, "coordinates go last"),
        ("grid_sample", {"grid": np.zeros((1, 4, 2))}, "grid must have the batch of features"),
        ("grid_sample", {"features": np.zeros((2, 4, 3))}, "features must have shape"),
        ("grid_sample", {"mode": "linear"}, "mode must be one of"),
        ("grid_sample-volume", {"mode": "bicubic"}, "for images only"),
        ("dense_image_warp", {"flow": np.zeros((2, 3, 3, 2))}, "flow must have rank 4 and shape"),
        ("deform_attention", {"points_per_level": [1, 4]}, "locations .* sum of points_per_level"),
        ("deform_attention", {"points_per_level": [4]}, "level_shapes .* points_per_level"),
        ("deform_attention", {"points_per_level": 4}, "points_per_level must hold a count"),
        ("deform_attention", {"points_per_level": None}, "locations must have rank 6"),
        ("deform_attention", {"weights": np.zeros((2, 5, 2, 3))}, "weights .*that of locations"),
        ("deform_aggregate", {"remove_center": True}, "remove_center needs a kernel_size"),
        ("deform_aggregate", {"kernel_size": 5}, "weights must have a channel for each"),
        ("deform_aggregate", {"offsets": np.zeros((2, 1, 1, 24))}, "offsets .*that of weights"),
    ],
)
def test_a_mistake_is_named(op, change, message, either):
    with pytest.raises(ValueError, match=message):
        harness.output_of(cases.small(op).replace(**change))


def test_levels_that_do_not_add_up_name_both(either):
    arguments = np.ones((1, 20, 1, 1)), np.ones((1, 1, 1, 2, 1, 2)), np.ones((1, 1, 1, 2, 1))
    with pytest.raises(ValueError, match=r"level_shapes .* 17 pixels, but values .* has 20"):
        tf_roiops.deform_attention(*arguments, level_shapes=[(4, 4), (1, 1)])
    for shapes in [(4, 4), (1, 1)], [(4, 4), (-2, -2)]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="level_shapes"):
            tf_roiops.deform_attention(*arguments, level_shapes=tf.constant(shapes))


def test_affine_grid_turns_and_learns(device):
    theta = tf.constant([[[0, -1, 0.5], [1, 0, 0]]])
    with tf.GradientTape() as tape:
        tape.watch(theta)
        grid = tf_roiops.affine_grid(theta, (3, 2), align_corners=True)
    np.testing.assert_array_equal(grid[0, ::2], [[[1.5, -1], [1.5, 1]], [[-0.5, -1], [-0.5, 1]]])
    np.testing.assert_array_equal(tape.gradient(grid, theta), [[[0, 0, 6]] * 2])


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("sides", [(5, 1), (2, 3, 4)])
def test_the_identity_grid_of_any_size_reads_a_map_as_it_is(sides, align_corners, device):
    @tf.function(input_signature=[tf.TensorSpec([None] * (len(sides) + 2))], autograph=False)
    def same(x):
        theta = tf.eye(len(sides), len(sides) + 1, [1])
        grid = tf_roiops.affine_grid(theta, tf.shape(x)[1:-1], align_corners=align_corners)
        return tf_roiops.grid_sample(x, grid, align_corners=align_corners)

    x = values(np.random.default_rng(0), (1, *sides, 2))
    harness.assert_close(same(x), x)


def test_affine_grid_takes_the_length_of_an_unknown_size_from_theta():
    spec = tf.TensorSpec([None], tf.int32)
    grid = tf.function(lambda size: tf_roiops.affine_grid(tf.eye(2, 3, [1]), size), [spec])
    assert grid([3, 5]).shape == (1, 3, 5, 2)


@pytest.mark.parametrize(
    ("theta", "size", "message"),
    [
        ((1, 2, 3), (1, 3, 4, 4), "without PyTorch's"),
        ((2, 3), (4, 4), "theta must"),
        ((1, 2, 3), (-1, 4), "negative"),
    ],
)
def test_affine_grid_names_a_mistake(theta, size, message):
    with pytest.raises(ValueError, match=message):
        tf_roiops.affine_grid(np.ones(theta), size)


@pytest.mark.parametrize("variant", ["grid_sample", "grid_sample-volume"])
def test_a_portable_graph_takes_images_and_volumes_of_unknown_rank(variant, portable):
    case = cases.small(variant)
    tensors = harness.tensors_of(case)
    traced = harness.trace(harness.function_of(case), tensors, lambda *_: None)
    harness.assert_close(traced(**tensors), case.output)
