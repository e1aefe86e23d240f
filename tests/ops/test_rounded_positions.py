"""Positions in 16 bits are refused wherever their rounding would show."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.export.make_fixtures import FIXTURES
from tests.support import cases, harness
from tf_roiops import layers

pytestmark = pytest.mark.usefixtures("cpu")
each_type = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])

CURES = 'autocast=False or dtype="float32".*cast .* to float32'
GUARDED = [
    (x, name) for x in cases.VARIANTS for name in cases.small(x).given(cases.small(x).never_rounded)
]
# Offsets, flows, weights and scores.
OTHERS = [
    (op, name)
    for op in cases.OPS
    for name, x in cases.small(op).arrays.items()
    if isinstance(x, np.ndarray) and x.dtype.kind == "f"
    if name not in (*cases.small(op).values, *cases.small(op).never_rounded)
]


@each_type
@pytest.mark.parametrize(("variant", "name"), GUARDED)
def test_they_are_refused_where_the_map_may_be_large(variant, name, dtype):
    case = cases.small(variant)
    tensors = harness.tensors_of(case)
    tensors[name] = tf.cast(tensors[name], dtype)
    with pytest.raises(TypeError, match=f"{name} is in {dtype}.*{CURES}"):
        harness.with_unknown_sizes(harness.function_of(case))(**tensors)


@pytest.mark.parametrize(("op", "name"), OTHERS)
def test_the_other_inputs_may_be_rounded(op, name):
    case = cases.small(op)
    tensors, function = harness.tensors_of(case), harness.function_of(case)
    rounded = tf.cast(tensors[name], "bfloat16")
    harness.assert_close(
        harness.with_unknown_sizes(function)(**tensors | {name: rounded}),
        function(**tensors | {name: tf.cast(rounded, "float32")}),
    )


def _attend(side, dtype):
    at = tf.fill([1, 1, 1, 1, 1, 2], tf.cast(0.5, dtype))
    ones = tf.ones([1, side, 1, 1]), tf.ones([1, 1, 1, 1, 1])
    return tf_roiops.deform_attention(ones[0], at, ones[1], level_shapes=[(1, side)])


def _attend_in_a_layer(side, dtype):
    layer, at = layers.DeformAttention(1, 1, 1), tf.zeros([1, 1, 1, 2], dtype)
    return layer(tf.ones([1, 1, 1]), tf.ones([1, side, 1]), at, [(side, 1)]) * 0 + 1


def _sample(side, dtype, shape=(1, 1, -1, 1), **options):
    features, grid = tf.reshape(tf.ones([side]), shape), tf.zeros([1, 1, 2], dtype)
    return tf_roiops.grid_sample(features, grid, **options)


# Each with the longest side on which a step of bfloat16 is a quarter of a pixel.
_ON_A_SIDE = {
    "grid": (_sample, 128),
    "grid-pixels": (lambda *x: _sample(*x, coordinates="pixels"), 64),
    "grid-channels_first": (lambda *x: _sample(*x, (1, 1, 1, -1), data_format="NCHW"), 128),
    "locations": (_attend, 64),
    "reference_points": (_attend_in_a_layer, 64),
}


@each_type
@pytest.mark.parametrize("name", _ON_A_SIDE)
def test_they_are_taken_up_to_a_step_of_a_quarter_pixel(name, dtype):
    run, side = _ON_A_SIDE[name]
    side *= 8 if dtype == "float16" else 1
    np.testing.assert_allclose(run(side, dtype), 1)
    with pytest.raises(TypeError, match=f"{name.partition('-')[0]} is in.*{side + 1} pixels"):
        run(side + 1, dtype)


@pytest.mark.parametrize("layout", [lambda x: [x], lambda x: tf.ragged.stack([x]), np.asarray])
def test_boxes_are_refused_in_any_layout(layout):
    with pytest.raises(TypeError, match="boxes is in float16"):
        tf_roiops.roi_pool(tf.ones([1, 4, 4, 1]), layout(tf.ones([2, 4], "float16")), 1)


def test_a_rounded_image_size_is_refused():
    size = tf.constant([800, 1333], "bfloat16")
    with pytest.raises(TypeError, match="image_size is in bfloat16"):
        tf_roiops.roi_pool(
            tf.ones([1, 4, 4, 1]), [[0, 0, 1, 1]], 1, box_format="rel_xyxy", image_size=size
        )


def test_a_file_from_before_the_refusal_gives_its_old_results_even_if_saved_again(tmp_path):
    arrays = dict(np.load(FIXTURES / "rounded_positions/model.npz"))
    inputs = [arrays.pop("images"), arrays.pop("boxes")]
    keras.saving.load_model(FIXTURES / "rounded_positions/model.keras").save(tmp_path / "m.keras")
    model = keras.saving.load_model(tmp_path / "m.keras")
    outputs = model(inputs)
    assert outputs.keys() == arrays.keys()
    for name, output in outputs.items():
        harness.assert_close(tf.cast(output, "float32"), arrays[name], name)


@pytest.mark.parametrize("name", np.load(FIXTURES / "rounded_positions/model.npz").files[2:])
def test_each_new_layer_refuses_them_also_after_a_trip_through_its_config(name):
    old = next(x for x in _old_model().layers if type(x).__name__ == name)
    (call,) = old._inbound_nodes
    new = type(old)(**old.get_config() | {"refuses_rounded_positions": True})
    with pytest.raises(TypeError, match="is in bfloat16"):
        type(old).from_config(new.get_config())(*call.arguments.args)


@functools.cache
def _old_model():
    return keras.saving.load_model(FIXTURES / "rounded_positions/model.keras")


@pytest.mark.parametrize("more", [{}, {"name": "pool", "trainable": True, "dtype": "float32"}])
def test_a_config_written_by_hand_refuses_them(more):
    layer = tf_roiops.layers.RoIAlign.from_config({"output_size": 1} | more)
    with pytest.raises(TypeError, match="is in bfloat16"):
        layer(tf.ones([1, 4, 4, 1]), tf.ones([1, 4], tf.bfloat16))


def test_theta_is_held_to_what_a_grid_is_unless_its_layer_was_stored():
    theta = tf.cast([[[0.9981, 0, 0.3019], [0, 1, 0]]], tf.bfloat16)
    assert tf_roiops.affine_grid(theta, (28, 128)).shape == (1, 28, 128, 2)
    layer = tf_roiops.layers.AffineGrid((2, 129))
    with pytest.raises(TypeError, match="theta is in bfloat16"):
        layer(theta)
    stored = layer.get_config()
    del stored["refuses_rounded_positions"]
    assert tf_roiops.layers.AffineGrid.from_config(stored)(theta).shape == (1, 2, 129, 2)


_ON_LABELS = {
    "GridSample": ({"mode": "nearest"}, lambda x: (x, tf.zeros([1, 1, 2]))),
    "DenseImageWarp": ({}, lambda x: (x, tf.zeros([1, 2, 2, 2]))),
    "RoIPool": ({"output_size": 1}, lambda x: (x, tf.constant([[0.0, 0, 1, 1]]))),
    "MultilevelRoIAlign": (
        {"output_size": 1, "spatial_scales": [1.0]},
        lambda x: ([x], tf.constant([[0.0, 0, 2, 2]])),
    ),
    "PasteMasks": (
        {"threshold": None},
        lambda x: (x[..., 0], tf.constant([[0.0, 0, 2, 2]]), (2, 2)),
    ),
}


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
@pytest.mark.parametrize("name", _ON_LABELS)
def test_labels_stay_exact_under_mixed_precision(name, policy):
    options, arguments = _ON_LABELS[name]
    layer = getattr(tf_roiops.layers, name)(**options, dtype=policy)
    result = layer(*arguments(tf.fill([1, 2, 2, 1], 4847)))
    assert result.dtype == tf.float32 and set(result.numpy().flat) == {4847}
