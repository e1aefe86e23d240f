"""The sampling layers, and the helpers that port their weights."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness, models
from tf_roiops import layers, porting

pytestmark = pytest.mark.usefixtures("device")

KINDS = {
    "grid_sample": layers.GridSample,
    "dense_image_warp": layers.DenseImageWarp,
    "deform_aggregate": layers.DeformAggregate,
}
SHAPES = [(4, 6), (2, 3)]


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
@pytest.mark.parametrize("op", KINDS)
def test_a_layer_is_its_function_and_keeps_positions_exact(op, policy):
    case = cases.small(op).off_pixel_centres()
    layer = KINDS[op](**case.options, dtype=policy)
    inputs = [keras.Input(x.shape[1:]) for x in case.arrays.values()]
    model = keras.Model(inputs, type(layer).from_config(layer.get_config())(*inputs))
    assert layer.compute_output_shape(*(x.shape for x in inputs)) == (None, *case.output.shape[1:])
    output = model(list(case.arrays.values()))
    assert output.dtype == layer.compute_dtype
    harness.assert_close(output, case.output)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.GridSample(padding_mode="wrap"), "padding_mode"),
        (lambda: layers.DeformAggregate(2, remove_center=True), "remove_center"),
        (lambda: layers.DeformAttention(num_points=(4, 4)), "one for each level"),
        (lambda: layers.DeformAttention(num_heads=0), "at least 1"),
        (lambda: layers.DeformAttention(3, 2)(*attention_inputs(), SHAPES), "num_heads=3"),
        (lambda: layers.DeformAttention(2, 3)(*attention_inputs(), SHAPES), "num_levels=3"),
        (lambda: layers.DeformAttention(2, 2)(*attention_inputs(3), SHAPES), "reference_points"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def attention_inputs(width=2, pixels=30):
    rng = np.random.default_rng(0)
    return [np.float32(rng.random(x)) for x in ((2, 5, 8), (2, pixels, 8), (2, 5, 1, width))]


def test_new_attention_weighs_equally_along_spokes():
    layer = layers.DeformAttention(8, 2, (2, 1))
    layer(*attention_inputs(), SHAPES)
    offset_kernel, offset_bias, *logits = layer.get_weights()[:4]
    assert not any(x.any() for x in (offset_kernel, *logits))
    expected = [[[1, 0], [2, 0], [1, 0]], [[1, 1], [2, 2], [1, 1]], [[0, 1], [0, 2], [0, 1]]]
    np.testing.assert_allclose(offset_bias.reshape(8, 3, 2)[:3], expected, atol=1e-6)


def test_an_empty_level_gives_zeros_and_not_nan():
    output = layers.DeformAttention(2, 2)(*attention_inputs(), [(5, 6), (0, 0)])
    assert np.isfinite(output).all() and np.any(output)


def test_masked_values_count_for_nothing_even_if_nan():
    query, value, points = attention_inputs()
    layer, mask = layers.DeformAttention(2, 2), np.tile(np.arange(30) % 3 > 0, (2, 1))
    expected = layer(query, value, points, SHAPES, value_mask=mask)
    value[~mask] = np.nan
    harness.assert_close(layer(query, value, points, SHAPES, value_mask=mask), expected)


@pytest.mark.parametrize("policy", ["float32", "mixed_float16"])
def test_one_saved_model_of_attention_trains_and_serves_any_size(policy, tmp_path):
    inputs = [keras.Input(x) for x in ((None, 8), (None, 8), (None, 1, 4))]
    inputs.append(keras.Input(batch_shape=(2, 2), dtype="int32"))
    layer = layers.DeformAttention(2, 2, dtype=policy)
    models.randomize(keras.Model(inputs, layer(*inputs))).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")

    @tf.function(input_signature=[[tf.TensorSpec(x.shape, x.dtype) for x in inputs]])
    def step(arrays):
        return (output := model(arrays)), tf.gradients(output, [x.value for x in model.weights])

    for shapes, pixels in (SHAPES, 30), ([(3, 3), (1, 2)], 11):
        arrays = attention_inputs(4, pixels)
        output, gradients = step([*arrays, np.int32(shapes)])
        np.testing.assert_allclose(output, layer(*arrays, shapes), atol=1e-3)
        assert all(np.isfinite(x).all() and np.any(x) for x in gradients)


def test_dcnv4s_packed_outputs_are_split_by_group():
    rows = np.arange(16.0)
    offsets, weights = porting.deform_aggregate_weights(rows[:, None], -rows, groups=2, taps=2)
    assert offsets[0].tolist() == [[0, 1, 2, 3, 6, 7, 8, 9]]
    assert weights[1].tolist() == [-4, -5, -10, -11]
    with pytest.raises(ValueError, match="54 outputs"):
        porting.deform_aggregate_weights(rows[:, None], rows, groups=2, taps=9)


def test_a_wrong_prefix_lists_the_right_ones():
    with pytest.raises(ValueError, match=r"\['encoder.attn'\]"):
        porting.deform_attention_weights({"encoder.attn.sampling_offsets.weight": 0}, "decoder")


@pytest.mark.parametrize("in_the_call", [False, True])
def test_a_spatial_transformer_is_exact_in_mixed_precision_and_reloads(in_the_call, tmp_path):
    theta = keras.Input((2, 3))
    layer = layers.AffineGrid(None if in_the_call else (3, 999), dtype="mixed_bfloat16")
    grid = layer(theta, (3, 999)) if in_the_call else layer(theta)
    keras.Model(theta, grid).save(tmp_path / "model.keras")
    value = np.float32([[[0.9, 0, 0.05], [0, 1, 0]]])
    expected = tf_roiops.affine_grid(value, (3, 999))
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras")(value), expected
    )
    assert grid.shape == (None, 3, 999, 2) and grid.dtype == "float32"


def test_a_grids_size_may_be_an_input_and_must_be_given():
    theta, size = keras.Input((2, 3)), keras.Input(batch_shape=(2,), dtype="int32")
    model = keras.Model([theta, size], layers.AffineGrid((9, 9), align_corners=True)(theta, size))
    assert model([tf.eye(2, 3, [1]), tf.constant([1, 3])])[0, 0, :, 0].numpy().tolist() == [
        -1,
        0,
        1,
    ]
    with pytest.raises(ValueError, match="needs a size"):
        layers.AffineGrid()(theta)
    with pytest.raises(ValueError, match="size must be"):
        layers.AffineGrid((1, 3, 8, 8))


@pytest.mark.parametrize("shape", [(2, 4, 5), (2, 20, 1), (20,), (2, 19)])
def test_a_mask_of_another_shape_is_named(shape):
    x, layer = tf.ones([2, 20, 8]), layers.DeformAttention(2, 1, 2)
    with pytest.raises(ValueError, match=r"value_mask must have shape \[batch, pixels\]"):
        layer(x, x, tf.zeros([2, 20, 1, 2]), [(4, 5)], value_mask=tf.ones(shape, tf.bool))


def test_a_grids_size_may_come_from_a_lambda():
    theta, images = keras.Input((2, 3)), keras.Input((None, None))
    size = keras.layers.Lambda(lambda x: tf.shape(x)[1:], output_shape=lambda _: (2,))(images)
    model = keras.Model([theta, images], layers.AffineGrid()(theta, size))
    assert model([tf.eye(2, 3, [1]), tf.zeros([1, 4, 7])]).shape == (1, 4, 7, 2)
