"""Every layer in one model: trained, saved, exported, and loaded by another process."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tf_roiops
from tests.boxes.layer_cases import BOX_CASES
from tests.support.framework import constant, tf
from tests.support.models import randomize
from tf_roiops import layers


@keras.saving.register_keras_serializable(package="tests")
class Subclassed(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(autocast=False, **kwargs)
        self.stem = layers.DeformConv2D(12, 3, padding="same", modulated=True)
        self.down = layers.DeformConv2D(12, 2, strides=2, padding=1, dilation_rate=2)
        self.pyramid = layers.MultilevelRoIAlign(
            (2, 3), spatial_scales={"p9": 0.5, "p10": 0.25}, canonical_size=6, canonical_level=2
        )
        self.poolers = [case.layer() for case in BOX_CASES]
        self.offsets = keras.layers.Dense(2)
        self.head = keras.layers.Dense(1, dtype="float32")

    def call(self, inputs):
        images, boxes, rotated = inputs
        fine = self.stem(images)
        coarse = self.down(fine)
        pooled = [self.pyramid({"p10": coarse, "p9": fine}, boxes)]
        special = {
            layers.MultilevelRoIAlign: ([fine, coarse], boxes),
            layers.MultilevelRoIAlignRotated: ([fine, coarse], rotated),
            layers.RoIAlignRotated: (fine, rotated),
            layers.DeformPSRoIPool: (fine, boxes, self.offsets(pooled[0])),
        }
        pooled += [layer(*special.get(type(layer), (fine, boxes))) for layer in self.poolers]
        return self.head(keras.ops.concatenate(pooled, -1))


def functional():
    inputs = [keras.Input(shape) for shape in [(None, None, 12), (None, 4), (None, 5)]]
    return keras.Model(inputs, Subclassed().call(inputs))


def batch(*sizes):
    images, rotated = BOX_CASES[2].inputs(*sizes)
    return [images, rotated[..., :4], rotated]


@pytest.fixture
def policy(request):
    keras.config.set_dtype_policy(request.param)
    yield request.param
    keras.config.set_dtype_policy("float32")


@pytest.mark.parametrize(
    "build, policy",
    [
        pytest.param(functional, "float32", marks=pytest.mark.slow),
        (functional, "mixed_float16"),
        (Subclassed, "mixed_bfloat16"),
    ],
    indirect=["policy"],
)
def test_fit_lowers_the_loss_and_reaches_every_weight(build, policy, device):
    keras.utils.set_random_seed(0)
    model, inputs = build(), batch(4)
    model(inputs)
    before = model.get_weights()
    model.compile(keras.optimizers.Adam(0.003), "mse")
    # The last batch is smaller, so the graph has an unknown batch size.
    history = model.fit(inputs, np.ones((4, 3, 2, 3, 1)), batch_size=3, epochs=10, verbose=0)
    assert history.history["loss"][-1] < history.history["loss"][0] / 2
    for weight, old in zip(model.weights, before, strict=True):
        assert np.any(weight.numpy() != old), weight.path


@pytest.mark.parametrize("policy", ["mixed_bfloat16"], indirect=True)
def test_a_subclassed_parent_is_refused_until_it_does_as_the_error_says(policy):
    class Parent(keras.layers.Layer):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.align = layers.RoIAlign(1)

        def call(self, features, boxes):
            return self.align(features, boxes)

    features, boxes = keras.ops.one_hot([[1001]], 1010)[..., None], constant([[1001.0, 0, 1002, 1]])
    assert Parent(autocast=False)(features, boxes)[0, 0, 0, 0] == 1
    assert Parent(dtype="float32")(features, boxes)[0, 0, 0, 0] == 1
    with pytest.raises(TypeError, match="autocast=False"):
        Parent()(features, boxes)


def test_a_subclassed_model_survives_a_keras_file(tmp_path):
    model, inputs = Subclassed(), batch()
    model(inputs)
    randomize(model)
    model.save(tmp_path / "model.keras")
    assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(inputs), model(inputs))


_RELOAD = """
import sys
import keras, numpy as np, tensorflow as tf
import tf_roiops

folder = sys.argv[1]
inputs = [tf.constant(array) for array in np.load(f"{folder}/inputs.npz").values()]
exported = tf.saved_model.load(f"{folder}/exported")
with tf.GradientTape() as tape:
    tape.watch(inputs[0])
    served = exported.serve(inputs)
loaded = keras.saving.load_model(f"{folder}/model.keras")(inputs)
np.savez(f"{folder}/outputs.npz", loaded, served, tape.gradient(served, inputs[0]))
"""


@pytest.mark.extended
@pytest.mark.tensorflow
def test_another_process_loads_the_keras_file_and_the_saved_model(tmp_path):
    model = functional()
    randomize(model)
    model.save(tmp_path / "model.keras")
    model.export(str(tmp_path / "exported"), verbose=False)
    inputs = [constant(array) for array in batch(3, 2, 9, 14)]
    np.savez(tmp_path / "inputs.npz", *inputs)
    done = subprocess.run(
        [sys.executable, "-c", _RELOAD, tmp_path],
        cwd=Path(tf_roiops.__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    with tf.GradientTape() as tape:
        tape.watch(inputs[0])
        expected = model(inputs)
    loaded, served, gradient = np.load(tmp_path / "outputs.npz").values()
    assert_allclose(loaded, expected, atol=1e-4)
    assert_allclose(served, expected, atol=1e-4)
    assert_allclose(gradient, tape.gradient(expected, inputs[0]), atol=1e-4)
