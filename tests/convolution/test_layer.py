"""DeformConv2D, held against Keras' Conv2D and against the function."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roiops
from tests.support.derivatives import MODES
from tests.support.models import randomize
from tf_roiops.layers import DeformConv2D

X = np.random.default_rng(0).normal(size=(2, 9, 12, 4)).astype("float32")

WINDOWS = [
    {},
    {"padding": "same", "strides": 2},
    {"padding": "VALID", "strides": (1, 3), "use_bias": False},
    {"padding": "same", "dilation_rate": (2, 3), "activation": "relu"},
    {"dilation_rate": 2, "groups": 2},
    {"groups": 4},
]


@pytest.mark.parametrize("options", WINDOWS, ids=str)
@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_a_fresh_layer_equals_conv2d(options, data_format, device):
    axis = -1 if data_format == "channels_last" else 1
    plain = keras.layers.Conv2D(8, (3, 2), **options)
    plain.build(X.shape)
    randomize(plain)
    layer = DeformConv2D(8, (3, 2), **options, data_format=data_format, offset_groups=2)
    x, expected = np.moveaxis(X, -1, axis), np.moveaxis(plain(X), -1, axis)
    assert layer.compute_output_shape(x.shape) == expected.shape
    layer.build(x.shape)
    layer.set_weights([*plain.get_weights(), *layer.get_weights()[-2:]])
    assert_allclose(layer(x), expected, atol=1e-5)


def test_it_takes_the_config_of_a_conv2d_with_its_regularizers_and_constraints():
    plain = keras.layers.Conv2D(
        3,
        3,
        kernel_initializer=keras.initializers.RandomNormal(seed=1),
        bias_initializer="ones",
        kernel_regularizer="l2",
        bias_regularizer="l1",
        activity_regularizer=keras.regularizers.L2(0.001),
        kernel_constraint="non_neg",
        bias_constraint=keras.constraints.MaxNorm(0.5),
    )
    results = []
    for layer in (plain, DeformConv2D.from_config(plain.get_config())):
        model = keras.Sequential([keras.Input(X.shape[1:]), layer])
        model.compile(keras.optimizers.SGD(0.01), "mse")
        loss = model.train_on_batch(X, np.zeros((2, 7, 10, 3)))
        results.append([loss, *layer.get_weights()[:2]])
    for expected, actual in zip(*results, strict=True):
        assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


def test_a_fresh_modulated_layer_halves_the_kernel():
    layer = DeformConv2D(5, 3, modulated=True)
    assert_allclose(layer(X), tf.nn.conv2d(X, layer.kernel, 1, "VALID") / 2, atol=1e-5)


@pytest.mark.parametrize("dilation", [1, 2])
@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
def test_the_weights_mean_what_the_docstring_says(dilation, border):
    window = {"strides": (2, 1), "padding": ((1, 2), (0, 3)), "border": border}
    layer = DeformConv2D(
        6, 3, **window, dilation_rate=dilation, groups=2, offset_groups=2, modulated=True
    )
    layer.build(X.shape)
    randomize(layer)
    kernel, bias, predictor_kernel, predictor_bias = layer.get_weights()
    assert (kernel.shape, predictor_kernel.shape) == ((3, 3, 2, 6), (3, 3, 4, 54))
    padded = np.pad(X, [(0, 0), (1, 2), (0, 3), (0, 0)])
    predicted = tf.nn.convolution(padded, predictor_kernel, dilations=dilation)[:, ::2]
    offsets, logits = np.split(predicted + predictor_bias, [36], axis=-1)
    expected = tf_roiops.deform_conv2d(
        X, offsets, kernel, tf.sigmoid(logits), **window, dilations=dilation
    )
    assert_allclose(layer(X), expected + bias, atol=1e-4)


@pytest.mark.parametrize("dilation", [1, 2])
@pytest.mark.parametrize("policy", ["float32", "float64", "mixed_float16", "mixed_bfloat16"])
def test_every_offset_and_modulation_starts_to_learn(dilation, policy):
    layer = DeformConv2D(3, 3, dilation_rate=dilation, modulated=True, dtype=policy)
    with tf.GradientTape() as tape:
        outputs = layer(X)
        loss = tf.reduce_sum(tf.cast(outputs, "float32") ** 2)
    assert outputs.dtype.name == layer.compute_dtype
    for weight, gradient in zip(layer.weights, tape.gradient(loss, layer.weights), strict=True):
        assert gradient.dtype.name == layer.variable_dtype
        assert np.isfinite(gradient).all() and np.mean(gradient != 0) > 0.9, weight.name


def test_fit_finds_a_shift():
    rows, columns = np.mgrid[:12, :12]
    image = np.stack([rows, columns], -1)[None].astype("float32") / 12
    target = tf_roiops.deform_conv2d(
        image, np.tile([0.25, 0.5], (1, 12, 12, 1)), np.eye(2)[None, None]
    )
    layer = DeformConv2D(2, 1, use_bias=False, kernel_initializer=lambda *_, **__: [[np.eye(2)]])
    model = keras.Sequential([keras.Input((12, 12, 2)), layer, keras.layers.Cropping2D(2)])
    layer.kernel.trainable = layer.predictor_kernel.trainable = False
    model.compile(keras.optimizers.SGD(72.0), "mse")
    model.fit(image, target[:, 2:-2, 2:-2], epochs=15, verbose=0)
    assert_allclose(layer.predictor_bias, [0.25, 0.5], atol=1e-3)


@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_given_offsets_are_not_rounded_by_mixed_precision(data_format):
    rng = np.random.default_rng(1)
    offsets, modulation = (rng.normal(size=(2, 7, 10, n)).astype("float32") for n in (18, 9))
    axis = -1 if data_format == "channels_last" else 1
    arrays = [np.moveaxis(array, -1, axis) for array in (X, offsets, modulation)]
    layer = DeformConv2D(
        5, 3, data_format=data_format, predict_offsets=False, dtype="mixed_bfloat16"
    )
    inputs = [keras.Input(array.shape[1:]) for array in arrays]
    model = keras.Model(inputs, layer(*inputs))
    assert [weight.name for weight in layer.weights] == ["kernel", "bias"]
    x, kernel = tf.cast(X, "bfloat16"), layer.get_weights()[0]
    for actual, mask in [(model(arrays), modulation), (layer(*arrays[:2]), None)]:
        expected = tf_roiops.deform_conv2d(x, offsets, kernel, mask, padding="VALID")
        assert_array_equal(np.moveaxis(actual, axis, -1), expected)


@pytest.mark.parametrize("padding", ["valid", "same", 1])
@pytest.mark.parametrize("dilation", [1, 2])
def test_one_graph_serves_every_size(padding, dilation):
    layer = DeformConv2D(5, 3, 2, padding, dilation_rate=dilation, modulated=True)
    model = keras.Sequential([keras.Input((None, None, 4)), layer])
    assert model.output_shape == (None, None, None, 5)
    randomize(layer)
    graph = tf.function(model, input_signature=[tf.TensorSpec([None, None, None, 4])])
    for x in (X, X[:1, :6, :7], X[:0]):
        assert_allclose(graph(x), layer(x), atol=1e-5)


@pytest.mark.parametrize("mode", ["eager", "known_sizes", "unknown_sizes"])
@pytest.mark.parametrize(
    ("padding", "shape", "sites"),
    [
        ("valid", (0, 9, 12), (0, 4, 5)),
        ("same", (0, 9, 12), (0, 5, 6)),
        (1, (0, 9, 12), (0, 5, 6)),
        ("valid", (1, 2, 12), (1, 0, 5)),
        ("same", (1, 0, 12), (1, 0, 6)),
        (1, (1, 9, 0), (1, 5, 0)),
        (2, (1, 0, 12), (1, 1, 7)),
    ],
)
def test_nothing_to_convolve_gives_the_bias_and_zero_gradients(padding, shape, sites, mode):
    layer = DeformConv2D(5, 3, 2, padding, modulated=True)
    layer.build(X.shape)
    randomize(layer)

    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            outputs = layer(x)
        return outputs, tape.gradient(outputs, [x, layer.kernel, *layer.weights[2:]])

    spec = tf.TensorSpec([*(shape if mode == "known_sizes" else [None] * 3), 4])
    run = step if mode == "eager" else tf.function(step, [spec])
    outputs, gradients = run(tf.ones([*shape, 4]))
    assert_array_equal(outputs, np.broadcast_to(layer.bias, (*sites, 5)), strict=True)
    for gradient in gradients:
        assert_array_equal(gradient, 0)


def test_it_runs_over_each_box_inside_time_distributed():
    layer = DeformConv2D(5, 3)
    model = keras.Sequential([keras.Input((2, 9, 12, 4)), keras.layers.TimeDistributed(layer)])
    assert model.output_shape == (None, 2, 7, 10, 5)
    assert_allclose(model(X[None])[0], layer(X), atol=1e-5)


def test_the_config_survives_json():
    options = {
        "filters": 6,
        "kernel_size": (3, 2),
        "strides": (2, 1),
        "padding": ((1, 2), (0, 3)),
        "data_format": "channels_first",
        "dilation_rate": (1, 2),
        "groups": 2,
        "use_bias": False,
        "offset_groups": 4,
        "modulated": True,
        "predict_offsets": False,
        "border": "mxnet_v1",
    }
    layer = DeformConv2D(**options, activation="gelu", activity_regularizer="l1")
    stored = json.dumps(keras.saving.serialize_keras_object(layer))
    copy = keras.saving.deserialize_keras_object(json.loads(stored))
    assert {name: getattr(copy, name) for name in options} == options
    assert copy.activation is keras.activations.gelu
    assert isinstance(copy.activity_regularizer, keras.regularizers.L1)


@pytest.mark.parametrize(
    "options, error",
    [
        ({"filters": 0}, ValueError),
        ({"filters": 2.5}, TypeError),
        ({"kernel_size": (3, 3, 3)}, ValueError),
        ({"strides": 0}, ValueError),
        ({"strides": 2**20}, ValueError),
        ({"dilation_rate": (1, -1)}, ValueError),
        ({"padding": "causal"}, ValueError),
        ({"padding": -1}, ValueError),
        ({"groups": 3}, ValueError),
        ({"offset_groups": 0}, ValueError),
        ({"modulated": "yes"}, TypeError),
        ({"border": "reflect"}, ValueError),
    ],
    ids=str,
)
def test_the_constructor_refuses_a_bad_option_by_name(options, error):
    with pytest.raises(error, match=next(iter(options))):
        DeformConv2D(**{"filters": 4, "kernel_size": 3, **options})


@pytest.mark.parametrize("shape", [(9, 9, None), (9, 9, 3), (9, 4)])
def test_features_that_cannot_fit_are_refused(shape):
    with pytest.raises(ValueError, match="rank 4 whose channels are known and a multiple"):
        DeformConv2D(4, 3, offset_groups=2)(keras.Input(shape))


def test_offsets_are_either_predicted_or_given():
    with pytest.raises(ValueError, match="set predict_offsets=False"):
        DeformConv2D(4, 3)(X, np.zeros((2, 7, 10, 18)))
    with pytest.raises(ValueError, match=r"layer\(x, offsets\)"):
        DeformConv2D(4, 3, predict_offsets=False)(X)


@pytest.mark.parametrize("padding", ["same", 2])
def test_a_map_with_no_rows_gives_the_bias(padding):
    layer = DeformConv2D(2, 3, padding=padding, modulated=True, bias_initializer="ones")
    expected = np.ones((1, 0, 5, 2) if padding == "same" else (1, 2, 7, 2))
    np.testing.assert_array_equal(layer(tf.ones([1, 0, 5, 3])), expected)


def test_a_modulated_layer_without_a_predictor_asks_for_the_modulation():
    layer = DeformConv2D(2, 1, modulated=True, predict_offsets=False)
    with pytest.raises(ValueError, match="offsets, modulation"):
        layer(tf.ones([1, 3, 3, 1]), tf.zeros([1, 3, 3, 2]))


@keras.saving.register_keras_serializable(package="tests")
def clamped(offsets):
    return keras.ops.clip(offsets, -0.25, 0.25)


@pytest.mark.parametrize(("given", "function"), [("tanh", tf.tanh), (clamped, clamped)])
def test_offset_activation_changes_the_offsets_alone_and_is_saved(given, function, tmp_path):
    layer = DeformConv2D(5, 3, modulated=True, offset_activation=given)
    model = randomize(keras.Sequential([keras.Input(X.shape[1:]), layer]), spread=0.3)
    kernel, bias, predictor_kernel, predictor_bias = layer.get_weights()
    predicted = tf.nn.conv2d(X, predictor_kernel, 1, "VALID") + predictor_bias
    offsets, mask = function(predicted[..., :18]), tf.sigmoid(predicted[..., 18:])
    expected = tf_roiops.deform_conv2d(X, offsets, kernel, mask, padding="VALID") + bias
    model.save(tmp_path / "model.keras")
    for run in model, keras.saving.load_model(tmp_path / "model.keras"):
        assert_allclose(run(X), expected, atol=1e-4)


def test_offset_activation_needs_predicted_offsets():
    with pytest.raises(ValueError, match="offset_activation"):
        DeformConv2D(5, 3, predict_offsets=False, offset_activation="tanh")


@pytest.mark.skipif("xla" not in MODES, reason="built without XLA")
def test_a_gradient_penalty_compiles_for_unknown_sizes(cpu):
    layer = DeformConv2D(3, 3)
    layer.build(X.shape)
    randomize(layer)

    def penalty_gradient(x):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = layer(x)
            penalty = tf.reduce_sum(inner.gradient(y, x) ** 2)
        return outer.gradient(penalty, layer.kernel)

    spec = tf.TensorSpec([None, None, None, 4])
    compiled = tf.function(penalty_gradient, input_signature=[spec], jit_compile=True)
    expected = penalty_gradient(tf.constant(X))
    assert_allclose(compiled(X), expected, atol=1e-4 * np.abs(expected).max())
