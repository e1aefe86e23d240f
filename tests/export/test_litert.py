"""`export_litert`, in float32 and int8. test_converters.py has each op with unknown sizes."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import harness, models

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


def interpreter(path):
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(str(path))


def run(path, **arrays):
    return interpreter(path).get_signature_runner()(**arrays)["output_0"]


def test_a_detector_serves_any_size(path):
    model = models.detector()
    tf_roiops.export_litert(model, path)
    for images, boxes in models.inputs(), models.inputs(1, (14, 8), 5):
        harness.assert_close(run(path, images=images, boxes=boxes), model([images, boxes]))


def error_as_int8(model, draw, path):
    """Returns the largest error as a share of the output's range, on a sample not calibrated on."""
    tf_roiops.export_litert(model, path, representative_dataset=[draw() for _ in range(8)])
    weights = [x for x in interpreter(path).get_tensor_details() if np.prod(x["shape"]) == 2048]
    assert np.int8 in {x["dtype"] for x in weights}
    sample = draw()
    expected = model(sample).numpy()
    return np.abs(run(path, **sample) - expected).max() / np.ptp(expected)


@pytest.mark.parametrize("ratio", [0, 2])
def test_int8_does_not_move_boxes(ratio, path):
    """On noise, a coordinate rounded to one of 256 steps would read something else entirely."""
    rng = np.random.default_rng(0)
    x, boxes = keras.Input((6, 900, 32), name="x"), keras.Input((20, 4), name="boxes")
    pool = tf_roiops.layers.RoIAlign(2, sampling_ratio=ratio, box_format="xywh")
    model = keras.Model({"x": x, "boxes": boxes}, pool(keras.layers.Dense(64)(x), 2 * boxes))

    def draw():
        boxes = rng.uniform([0, 0, 0.5, 0.5], [440, 1, 2, 2], (1, 20, 4))
        return {"x": np.float32(rng.uniform(-1, 1, (1, 6, 900, 32))), "boxes": np.float32(boxes)}

    assert error_as_int8(model, draw, path) < 0.02


def test_int8_does_not_move_a_deformable_convolutions_taps(path):
    rng = np.random.default_rng(0)
    x = keras.Input((4, 900, 32), name="x")
    layer = tf_roiops.layers.DeformConv2D(64, 1, modulated=True)
    model = models.randomize(keras.Model({"x": x}, layer(x)))
    error = error_as_int8(model, lambda: {"x": np.float32(rng.random((1, 4, 900, 32)))}, path)
    assert error < 0.02


def test_int8_follows_a_grid_into_a_branch(path):
    rng, weights = np.random.default_rng(0), np.eye(32, 64, dtype="f")

    def draw():
        return {"x": rng.random((1, 4, 900, 32), "f"), "points": rng.random((1, 20, 2), "f")}

    def model(x, points):
        features, grid = tf.nn.conv2d(x, weights[None, None], 1, "SAME"), 1.8 * points - 0.9
        return tf.cond(
            tf.reduce_max(x) > 0.5,
            lambda: tf_roiops.grid_sample(features, grid),
            lambda: features[:, 0, :20],
        )

    specs = [tf.TensorSpec(x.shape, name=name) for name, x in draw().items()]
    function = tf.function(model, input_signature=specs, autograph=False)
    tf_roiops.export_litert(function, path, representative_dataset=[draw() for _ in range(4)])
    sample = draw()
    np.testing.assert_allclose(run(path, **sample), model(**sample), atol=0.03)


def test_what_cannot_run_is_refused_and_an_older_file_is_kept(path, tmp_path):
    path.write_text("older")
    x, boxes = keras.Input((8, 8, 2)), keras.Input((1, 4))
    features = keras.layers.Conv2D(2, 1, dtype="mixed_bfloat16")(x)
    model = keras.Model([x, boxes], tf_roiops.layers.RoIAlign(1, sampling_ratio=1)(features, boxes))
    with pytest.raises(ValueError, match=r"fails at tf.*build it again in float32"):
        tf_roiops.export_litert(model, path)

    spec = tf.TensorSpec([1, 4, 4, 1])
    pool = tf.function(lambda x: tf_roiops.roi_pool(x, [[0, 0, 2, 2]], 1), autograph=False)
    native = pool.get_concrete_function(spec)
    with pytest.raises(ValueError, match=r"RoiopsRoiPool.*from the model's Python code"):
        tf_roiops.export_litert(tf.function(lambda x: native(x)), path, input_signature=[spec])
    assert path.read_text() == "older"


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ([], "is empty"),
        ([np.ones((4, 4))], r"must hold input_0 \(1, 4, 4\).*got shapes \[\(4, 4\)\]"),
        (lambda: [(np.ones((1, 4, 4)), 3)], "no labels"),
    ],
)
def test_a_wrong_dataset_is_named(dataset, message, path):
    function = tf.function(lambda x: x + 1, input_signature=[tf.TensorSpec([1, 4, 4])])
    with pytest.raises(ValueError, match=message):
        tf_roiops.export_litert(function, path, representative_dataset=dataset)
