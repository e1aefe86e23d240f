"""Stock ops that a converter or int8 would get wrong, in users' own graphs and in our functions."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import harness
from tests.support.exported import function, run
from tests.support.marks import slow_unless

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]


def test_where_guards_a_division_and_a_logarithm(export, path):
    model = function(lambda x: tf.where(x > 0, tf.math.log(x) + 1 / x, -x), [None])
    export(model, path)
    harness.assert_close(run(path, a=np.float32([0, -2, 1])), [0, 2, 1])


def test_large_integers_are_ranked_exactly(export, path):
    export(function(lambda x: tf.math.top_k(x, 4).values, [None], dtype="int32"), path)
    assert (run(path, a=2**30 + np.int32([1, 3, 0, 2])) - 2**30).tolist() == [3, 2, 1, 0]


def test_a_maximum_over_no_rows_runs_in_onnx(path):
    tf_roiops.export_onnx(function(lambda x: tf.reduce_max(x, 2) + 1, [1, None, 3]), path)
    assert run(path, a=np.zeros((1, 0, 3), "f")).shape == (1, 0)


def _sums_of_transposes(x):
    return tf.reshape(tf.transpose(x) + tf.transpose(x * x), x.shape)


def _samples(x):
    flow = tf.while_loop(
        lambda i, _: i < 3, lambda i, y: (i + 1, tf_roiops.grid_sample(x, y)), (0, x)
    )
    return tf_roiops.grid_sample(flow[1], x, padding_mode="border")


@pytest.mark.parametrize("kind", ["transposes", "samples"])
def test_a_loop_may_be_followed_by_what_it_holds(kind, path):
    def transposes(x):
        x = tf.reshape(x, [10, 6])
        _, y = tf.while_loop(
            lambda i, _: i < 2, lambda i, y: (i + 1, _sums_of_transposes(y)), (0, x)
        )
        return tf.transpose(y)

    model = function(transposes if kind == "transposes" else _samples, [1, 5, 6, 2])
    tf_roiops.export_litert(model, path)
    x = np.random.default_rng(0).random((1, 5, 6, 2), "f")
    harness.assert_close(run(path, a=x), model(x))


_ACTIVATIONS = ["selu", "softplus", "mish", "elu", "gelu", "silu", "softsign", "log_sigmoid"]
_ACTIVATIONS += ["celu", "hard_silu", "leaky_relu", "squareplus", "tanh"]


@pytest.mark.parametrize("name", slow_unless(_ACTIVATIONS, lambda x: x in ("selu", "softplus")))
def test_int8_keeps_an_activation(name, path):
    keras.utils.set_random_seed(0)
    convolutions = keras.layers.Conv2D(8, 3, activation=name), keras.layers.Conv2D(4, 1)
    model = keras.Sequential([keras.Input((16, 16, 4), 1), *convolutions])
    typical = list(3 * np.random.default_rng(0).standard_normal((8, 1, 16, 16, 4), "f"))
    assert tf_roiops.export_litert(model, path, representative_dataset=typical)["output_0"] < 0.08


# Each takes the five outputs of a layer.
_GEOMETRY = {
    "corners": tf_roiops.rotated_box_corners,
    "enclosing": lambda x: tf_roiops.enclosing_rotated_box(
        x[:, None, :2]
        + tf.stack([x[:, 2:4], -x[:, 2:4], x[:, 3:] * [1, -9], x[:, 3:] * [-1, 8]], 1)
    ),
    "affine_grid": lambda x: tf_roiops.affine_grid(tf.stack([x[:, :3], x[:, 2:]], 1), (3, 4)),
}


@pytest.mark.parametrize("name", _GEOMETRY)
def test_int8_leaves_a_function_of_stock_ops_and_its_predictor_alone(name, path):
    rng = np.random.default_rng(0)
    kernel = np.float32(np.eye(5) + rng.normal(0, 1e-4, (5, 5)))
    scenes = list(np.float32(rng.uniform([20, 20, 18, 7, -1], [1000, 1000, 22, 9, 1], (8, 16, 5))))
    model = function(lambda x: _GEOMETRY[name](x @ kernel), [16, 5])
    tf_roiops.export_litert(model, path, representative_dataset=scenes)
    np.testing.assert_allclose(run(path, a=scenes[0]), model(scenes[0]), atol=0.01)


def test_int8_leaves_what_follows_the_last_layer_in_float32(path):
    rng = np.random.default_rng(0)
    anchors, kernel = np.float32(rng.uniform(0, 2000, (50, 4))), rng.standard_normal((8, 4), "f")
    typical = list(rng.random((4, 50, 8), "f"))
    model = function(lambda x: anchors + tf.tanh(x @ kernel), [50, 8])
    tf_roiops.export_litert(model, path, representative_dataset=typical)
    np.testing.assert_allclose(run(path, a=typical[0]), model(typical[0]), atol=0.05)


def test_a_model_that_computes_gradients_is_exported_with_or_without_portable(path):
    def saliency(x):
        pooled = tf_roiops.roi_align(x, [[0.5, 0.5, 3, 3]], 1, sampling_ratio=1)
        return tf.gradients(pooled**2, x)[0]

    assert tf_roiops.export_litert(function(saliency, [1, 4, 4, 1]), path)["output_0"] < 1e-4
    with tf_roiops.portable():
        errors = tf_roiops.export_litert(function(saliency, [1, 4, 4, 1]), path)
    assert errors["output_0"] < 1e-4


def test_one_hot_gives_zeros_for_the_padding_of_minus_one(export, path):
    export(function(lambda x: tf.one_hot(x, 3), [None], dtype="int32"), path)
    assert run(path, a=np.int32([2, -1, 3])).tolist() == [[0, 0, 1], [0, 0, 0], [0, 0, 0]]
