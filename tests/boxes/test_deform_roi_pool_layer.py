"""The predictor of DeformRoIPool. test_layers.py covers what it shares with the other layers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import tf_roiops
from tests.boxes.layer_cases import BOX_CASES
from tests.support.models import randomize
from tf_roiops.layers import DeformRoIPool

FEATURES, BOXES = BOX_CASES[-1].inputs()


def pool(offsets):
    return tf_roiops.deform_ps_roi_pool(FEATURES, BOXES, offsets, (2, 3), group_size=1).numpy()


@pytest.mark.parametrize("modulated", [False, True])
@pytest.mark.parametrize("hidden_units", [(), (5, 4)])
@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_the_weights_mean_what_the_docstring_says(modulated, hidden_units, data_format, device):
    axis = -1 if data_format == "channels_last" else -3
    layer = DeformRoIPool(
        (2, 3), hidden_units=hidden_units, modulated=modulated, data_format=data_format
    )
    features = np.moveaxis(FEATURES, -1, axis)
    layer.build(features.shape)
    randomize(layer, spread=0.5)
    *hidden, kernel, bias = layer.get_weights()
    values = pool(None).reshape(6, -1)
    for hidden_kernel, hidden_bias in zip(hidden[::2], hidden[1::2], strict=True):
        values = np.maximum(values @ hidden_kernel + hidden_bias, 0)
    values = values @ kernel + bias
    expected = pool(values[:, :12].reshape(2, 3, 2, 3, 2))
    if modulated:
        expected /= 1 + np.exp(-values[:, 12:].reshape(2, 3, 2, 3, 1))
    assert np.abs(expected - pool(None)).max() > 0.05
    assert_allclose(np.moveaxis(layer(features, BOXES), axis, -1), expected, atol=1e-4)


def test_the_default_predictor_has_two_layers_of_1024():
    layer = DeformRoIPool(2)
    layer.build((None, None, None, 3))
    kernels = [weight.shape for weight in layer.weights[::2]]
    assert kernels == [(12, 1024), (1024, 1024), (1024, 8)]


def test_offsets_and_modulation_learn_from_zero():
    layer = DeformRoIPool((2, 3), hidden_units=[16], modulated=True)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(FEATURES, BOXES) ** 2)
    kernel, bias = tape.gradient(loss, layer.weights[-2:])
    assert np.all(np.any(kernel, axis=0)) and np.all(bias)


def test_padding_stays_zero_once_the_predictor_has_a_bias():
    layer = DeformRoIPool(2, hidden_units=[4], modulated=True)
    layer.build(FEATURES.shape)
    randomize(layer)
    pooled = layer(FEATURES, BOXES, boxes_per_image=[3, 1])
    assert np.any(pooled[1, 0]) and not np.any(pooled[1, 1:])


def test_the_channels_must_be_known_and_stay_the_same():
    with pytest.raises(ValueError, match="known number of channels"):
        DeformRoIPool(2)(keras.Input((8, 8, None)), keras.Input((None, 4)))
    layer = DeformRoIPool(2, hidden_units=[])
    layer(FEATURES, BOXES)
    with pytest.raises(ValueError, match="to have value 12"):
        layer(FEATURES[..., :6], BOXES)


@pytest.mark.filterwarnings("ignore:Layer .* does not have a `quantize`")
@pytest.mark.parametrize("mode", ["int8", "float8"])
def test_a_quantized_layer_reloads(mode, tmp_path):
    case = BOX_CASES[-1]
    inputs = [keras.Input(array.shape[1:]) for array in case.inputs()]
    model = randomize(keras.Model(inputs, case.layer()(*inputs)))
    model.quantize(mode)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.layers[-1].predictor.quantization_mode == mode
    np.testing.assert_array_equal(loaded(case.inputs()), model(case.inputs()))
