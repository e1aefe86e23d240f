"""After top-k, thresholds and suppression, the check refuses faults, and only faults."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support.exported import function, plant, run, runner
from tests.support.marks import slow_unless

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]

_CLASSES = 40
_PHOTOGRAPHS = list(np.random.default_rng(0).standard_normal((6, 1, 32, 48, 3), "f"))


def in_a_row(count):
    """Returns boxes that do not touch."""
    return np.float32([[9 * i, 0, 9 * i + 8, 8] for i in range(count)])


@functools.cache
def _mask_detector():
    keras.utils.set_random_seed(0)
    layers, images = keras.layers, keras.Input((32, 48, 3), 1, name="a")
    features = layers.Conv2D(16, 3, padding="same", activation="relu", name="body")(images)
    cells = layers.Reshape((-1, 16))(layers.AveragePooling2D(4)(features))
    rare = keras.initializers.Constant(-3.1)
    scores = layers.Dense(_CLASSES, "sigmoid", bias_initializer=rare, name="scores")(cells)
    centres = np.float32(np.mgrid[2:32:4, 2:48:4][::-1].reshape(2, -1).T)
    anchors = np.hstack([centres - 5, centres + 5])
    deltas = layers.Dense(4, name="deltas")(cells)
    boxes = layers.Lambda(lambda x: tf.add(4 * x, anchors, "decoded"), name="decode")(deltas)
    found = tf_roiops.layers.SelectDetections(30, score_threshold=0.06, name="select")(
        boxes, scores
    )
    pool = tf_roiops.layers.RoIAlign(6, sampling_ratio=1)
    crops = pool(features, found["boxes"], boxes_per_image=found["count"])
    hidden = layers.Dense(16, "relu", name="mask_hidden")(crops)
    masks = layers.Dense(1, "sigmoid", name="mask_logits")(hidden)[..., 0]
    pasted = tf_roiops.layers.PasteMasks()(masks, found["boxes"], (32, 48))
    return keras.Model(images, {**found, "masks": pasted})


_ROUTES = {
    "onnx": functools.partial(tf_roiops.export_onnx, example_inputs=_PHOTOGRAPHS),
    "litert": functools.partial(tf_roiops.export_litert, example_inputs=_PHOTOGRAPHS),
    "int8": functools.partial(tf_roiops.export_litert, representative_dataset=_PHOTOGRAPHS),
}
_ROUTES["float16"] = functools.partial(_ROUTES["litert"], quantization="float16")
_SOUND = {"onnx": (0, 1e-4), "litert": (0, 1e-4), "float16": (1e-5, 0.02), "int8": (1e-3, 0.1)}


@pytest.mark.parametrize("route", _ROUTES)
def test_a_sound_detector_is_accepted_with_errors_that_follow_its_rounding(route, path):
    errors = _ROUTES[route](_mask_detector(), path)
    least, most = _SOUND[route]
    assert all(least <= error < most for error in errors.values()), errors
    found = [runner(path)(a=x) for x in _PHOTOGRAPHS]
    assert list(found[0]) == list(errors) == sorted(_mask_detector().output)
    assert any(x["masks"].any() for x in found) and min(x["count"] for x in found) < 30


def _shifted(classes):
    return tf.cast(tf.where(classes < 0, classes, (classes + 1) % _CLASSES), tf.int32)


# Each with the node that it replaces, the layer to be named, and its code.
_FAULTS = {
    "swapped_before": ("decoded$", "decode", lambda *x: tf.gather(sum(x), [1, 0, 3, 2], axis=-1)),
    "swapped_after": (
        "select.*/SelectV2$",
        "select",
        lambda *x: tf.gather(tf.where(*x), [1, 0, 3, 2], axis=-1),
    ),
    "shifted_classes": ("select[^/]*/Cast_1$", "select", _shifted),
    "wrong_layer": ("mask_hidden.*/Relu$", "mask_hidden", tf.abs),
    "no_scores": ("scores.*/Sigmoid$", "scores", lambda x: tf.minimum(tf.sigmoid(x), 0.04)),
}


@pytest.mark.covers
@pytest.mark.parametrize("route", ["onnx", "litert", "int8"])
@pytest.mark.parametrize("fault", _FAULTS)
def test_a_fault_in_a_detector_is_refused_and_its_layer_named(fault, route, path, monkeypatch):
    pattern, layer, code = _FAULTS[fault]
    plant(monkeypatch, pattern, code)
    with pytest.raises(ValueError, match=f"The file is wrong.*first op .* the layer '{layer}'"):
        _ROUTES[route](_mask_detector(), path)
    assert not path.exists()


_WRONG_PICKS = {
    "the_worst": lambda x, k: tuple(tf.math.top_k(-x, k)),
    "one_missed": lambda x, k: [y[:, 1:] for y in tf.math.top_k(x, 101)],
}


@pytest.mark.covers
@pytest.mark.parametrize("quantization", [None, "float16"])
@pytest.mark.parametrize("kind", _WRONG_PICKS)
def test_wrong_picks_are_not_put_down_to_rounding(kind, quantization, path, monkeypatch):
    plant(monkeypatch, "TopKV2$", _WRONG_PICKS[kind])
    model = function(lambda x: tf.math.top_k(tf.tanh(x), 100).indices, [2, 999])
    with pytest.raises(ValueError, match=r"The file is wrong.*go wrong is TopKV2"):
        tf_roiops.export_litert(model, path, quantization=quantization)


def _suppressed(scores):
    boxes = np.float32(np.arange(200)[:, None] * [1, 0, 1, 0] + [0, 0, 8, 8])
    return tf.image.non_max_suppression(boxes, scores[0], 20, 0.3)


_PICKS = {
    "top_k": lambda x: tf.math.top_k(x, 30, sorted=False).indices,
    "argmax": lambda x: keras.ops.argmax(tf.nn.softmax(x), -1),
    "threshold": lambda x: tf.where(x > 0.5),
    "rounding": lambda x: tf.cast(tf.round(20 * x), tf.int32),
    "suppression": _suppressed,
    "in_a_loop": lambda x: tf.map_fn(
        lambda row: tf.math.top_k(row, 30).indices, x, fn_output_signature=tf.int32
    ),
}


@pytest.mark.parametrize("kind", _PICKS)
def test_a_sound_model_may_pick_differently_in_int8(kind, path):
    keras.utils.set_random_seed(0)
    dense = [keras.layers.Dense(200, activation) for activation in ("relu", None)]
    network = keras.Sequential([keras.Input((32,)), *dense])
    model = function(lambda x: _PICKS[kind](network(x)), [64, 32])
    typical = list(np.random.default_rng(0).standard_normal((8, 64, 32), "f"))
    (error,) = tf_roiops.export_litert(model, path, representative_dataset=typical).values()
    assert 1e-3 < error < 0.05
    assert not all(np.array_equal(run(path, a=x), model(x)) for x in typical)


def test_a_near_tie_may_fall_the_other_way_in_float32(export, path, monkeypatch):
    plant(monkeypatch, "Abs$", lambda x: abs(x) + np.float32([0, 0, 3e-7]))
    example = np.float32([0.2, 0.7, 0.7])
    export(function(lambda x: tf.argmax(abs(x)), [3]), path, example_inputs=example)
    assert run(path, a=example) == 2


def test_an_overlap_at_the_threshold_may_fall_the_other_way(path, monkeypatch):
    """The boxes' IoU is 0.5, and the file's threshold stands for its own rounding."""
    boxes = np.float32([[0, 0, 2, 2], [0, 0, 2, 1]])
    model = function(lambda x: tf_roiops.nms(boxes, x, 2), [2])
    lists = tf_roiops._overlap.forms.lists
    monkeypatch.setattr(lists, "just_above", lambda x: np.float32(x - 1e-6))
    tf_roiops.export_litert(model, path)
    assert run(path, a=np.float32([2, 1])).tolist() == [0, -1]
    monkeypatch.setattr(lists, "just_above", lambda x: np.float32(x - 1e-3))
    close = np.float32([[0, 0, 2, 2], [0, 0, 2, 0.999]])
    with pytest.raises(ValueError, match="go wrong is RoiopsNms"):
        tf_roiops.export_litert(function(lambda x: tf_roiops.nms(close, x, 2), [2]), path)


def test_an_integer_that_a_loop_rounded_may_seldom_be_off_by_one(path, monkeypatch):
    def rounded(row):
        return tf.cast(tf.round(100 * tf.tanh(row)), tf.int32)

    model = function(lambda x: tf.map_fn(rounded, x, fn_output_signature=tf.int32), [2, 500])
    with monkeypatch.context() as patch:
        plant(patch, "Tanh$", lambda x: tf.tanh(x) + 2e-4)
        assert max(tf_roiops.export_onnx(model, path).values()) > 0
    plant(monkeypatch, "Tanh$", lambda x: tf.tanh(x) + 0.01)
    with pytest.raises(ValueError, match=r"The file is wrong.*cannot see inside"):
        tf_roiops.export_onnx(model, path)


def _scores_of_bright_pixels(x):
    return tf.sigmoid(
        tf.reshape(tf.nn.relu(x @ np.ones((1, 4), "f")) @ np.full((4, 1), 3, "f"), [1, 16, 1]) - 8
    )


_LAST_STEPS = {
    "ours": lambda x: tf_roiops.select_detections(in_a_row(16)[None], x, 5),
    "stock": lambda x: tf.image.non_max_suppression(in_a_row(16), x[0, :, 0], 5, 0.5, 0.05),
    "threshold": lambda x: tf.where(x[0] > 0.05, in_a_row(16) + tf.round(x[0]), 0.0),
}


@pytest.mark.parametrize("step", slow_unless(_LAST_STEPS, lambda x: x != "stock"))
def test_int8_needs_a_detection_among_the_items_that_calibrate_it(step, path):
    model = function(lambda x: _LAST_STEPS[step](_scores_of_bright_pixels(x)), [16, 1])
    dark = list(np.random.default_rng(0).random((20, 16, 1), "f") / 4)
    bright = np.float32(np.eye(16, 1))
    with pytest.raises(ValueError, match="No item of representative_dataset gives a detection"):
        tf_roiops.export_litert(model, path, representative_dataset=dark, example_inputs=bright)
    with pytest.raises(ValueError, match=r"only padding.*example_inputs"):
        tf_roiops.export_litert(model, path, example_inputs=dark[:2])
    # The check takes every third item, and must add this one.
    tf_roiops.export_litert(model, path, representative_dataset=[*dark[:4], bright, *dark[4:]])
    np.testing.assert_allclose(run(path, a=bright), tf.nest.flatten(model(bright))[0])


def test_a_first_stages_proposals_are_no_detections(path):
    def detect(x):
        proposals = tf_roiops.select_detections(in_a_row(16)[None], x, 8, score_threshold=None)
        scores = proposals["scores"][..., None]
        return tf_roiops.select_detections(proposals["boxes"], scores, 4, score_threshold=50)

    with pytest.raises(ValueError, match=r"boxes, classes, .*only padding"):
        tf_roiops.export_onnx(function(detect, [1, 16, 1]), path)


def test_the_data_is_blamed_only_if_the_file_is_right_on_it(path, monkeypatch):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((8,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(8)]
    )
    typical = list(np.random.default_rng(0).standard_normal((4, 16, 8), "f"))
    options = {"representative_dataset": typical, "example_inputs": 20 * typical[0]}
    with pytest.raises(ValueError, match="does not cover example_inputs"):
        tf_roiops.export_litert(model, path, **options)
    plant(monkeypatch, "Relu$", tf.abs)
    with pytest.raises(ValueError, match="Replace that op") as refusal:
        tf_roiops.export_litert(model, path, **options)
    assert "representative_dataset" not in str(refusal.value)


def test_clipped_peaks_are_refused_although_they_hardly_move_the_mean(path, monkeypatch):
    heat = np.random.default_rng(0).standard_normal((1, 20_000), "f")
    heat[0, :20] = 8
    plant(monkeypatch, "Neg$", lambda x: tf.minimum(-x, 4))
    with pytest.raises(ValueError, match=r"error of 0\.5"):
        tf_roiops.export_litert(
            function(tf.negative, heat.shape), path, quantization="float16", example_inputs=-heat
        )


@pytest.mark.parametrize("mask", [-1e9, -1e3])
def test_masked_scores_do_not_hide_a_fault(mask, path, monkeypatch):
    is_masked = np.arange(400) % 3 == 0
    model = function(lambda x: tf.math.top_k(tf.tanh(x) + mask * is_masked, 9).indices, [1, 400])
    assert max(tf_roiops.export_onnx(model, path).values()) < 1e-3
    plant(monkeypatch, "Tanh$", lambda x: 0.8 * tf.tanh(x))
    with pytest.raises(ValueError, match="go wrong is Tanh"):
        tf_roiops.export_onnx(model, path)


def test_only_ties_that_pass_the_threshold_excuse_a_stock_suppression(path, monkeypatch):
    def kept(x):
        return tf.abs(tf.gather(x, tf.image.non_max_suppression(in_a_row(4), x, 4, 0.5, 0.1)))

    plant(monkeypatch, "Abs$", lambda x: x + 1)
    with pytest.raises(ValueError, match="The file is wrong"):
        tf_roiops.export_onnx(function(kept, [4]), path, example_inputs=np.float32([1, 2, 0, 0]))
    with pytest.raises(ValueError, match=r"could not be compared.*tied scores"):
        tf_roiops.export_onnx(function(kept, [4]), path, example_inputs=np.float32([2, 2, 0, 0]))


def test_a_flag_that_is_never_set_and_a_test_of_rounding_error_are_accepted(export, path):
    def flags(x):
        shares = tf.nn.softmax(x)
        return tf.cast(shares > 2, tf.float32), abs(tf.reduce_sum(shares, 1) - 1) < 1e-3

    assert len(export(function(flags, [40, 30]), path)) == 2
