"""What both exporters share: they refuse a wrong file, and only a wrong one."""

import ctypes
import math
import os

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import harness, models
from tf_roiops._core import litert, onnx
from tf_roiops._core.exporting import export as steps
from tf_roiops._core.exporting import graphs

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytestmark = [
    pytest.mark.extended,
    pytest.mark.usefixtures("cpu"),
    pytest.mark.filterwarnings("error:The file was written"),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture(params=["export_onnx", "export_litert"])
def export(request):
    return getattr(tf_roiops, request.param)


def function(body, *shapes, dtype="float32"):
    specs = [tf.TensorSpec(shape, dtype, name) for shape, name in zip(shapes, "abc", strict=False)]
    return tf.function(body, input_signature=specs, autograph=False)


def run(path, **arrays):
    import onnxruntime
    from ai_edge_litert.interpreter import Interpreter

    if path.read_bytes()[4:8] == b"TFL3":
        return Interpreter(str(path)).get_signature_runner()(**arrays)["output_0"]
    return onnxruntime.InferenceSession(path).run(None, arrays)[0]


@pytest.fixture
def convert_instead(monkeypatch):
    """Breaks the next conversions: the converter gets another function than the check."""
    save = steps._save

    def use(body):
        def swapped(original, *others):
            flat = graphs.trace(lambda *x: tf.nest.flatten(body(*x)), graphs.specs_of(original))
            save(flat, *others)

        monkeypatch.setattr(steps, "_save", swapped)

    return use


def _doubled(x):
    return {"same": x + 1, "twice": 2 * x}


_BROKEN = {
    "values": (lambda x: 2.02 * x, "'twice' differs"),
    "one_value": (lambda x: tf.where(x == tf.reduce_max(x), x, 2 * x), "'twice' differs"),
    "nan": (lambda x: 2 * tf.sqrt(x) ** 2, "'twice' differs"),
    "shape": (lambda x: 2 * x[:, 1:], "'twice' has shape"),
    "rank": (lambda x: 2 * x[None], "'twice' has shape"),
    "odd_size": (lambda x: 2 * x[:, : tf.shape(x)[1] // 2 * 2], "'twice' has shape"),
    "run": (lambda x: 2 * tf.reshape(x, [-1, 1001]), "gives no same, twice for inputs of shapes"),
}


@pytest.mark.parametrize("kind", _BROKEN)
def test_a_broken_conversion_is_refused(kind, export, convert_instead, path):
    body, complaint = _BROKEN[kind]
    convert_instead(lambda x: {"same": x + 1, "twice": body(x)})
    path.write_text("older")
    with pytest.raises(ValueError, match=f"nothing was written.*{complaint}"):
        export(function(_doubled, [None, None]), path)
    assert path.read_text() == "older"
    assert export(function(_doubled, [None, None]), path, check=False) == {}


def test_a_file_with_other_inputs_is_refused(path, monkeypatch):
    save = steps._save
    monkeypatch.setattr(steps, "_save", lambda model, _, *others: save(model, ["other"], *others))
    with pytest.raises(
        ValueError, match=r"has the inputs \['other'\], where the model has \['a'\]"
    ):
        tf_roiops.export_litert(function(_doubled, [3]), path)


def test_a_quantised_output_that_loses_its_spread_is_refused(path):
    rng = np.random.default_rng(0)
    dense = keras.layers.Dense(8, bias_initializer=keras.initializers.Constant(3000))
    model = keras.Sequential([keras.Input((8,)), dense])
    typical = [rng.normal(size=(4, 8)) for _ in range(4)]
    with pytest.raises(ValueError, match=r"'output_0' differs.*finer quantization"):
        tf_roiops.export_litert(model, path, representative_dataset=typical)


def _peaks(scores):
    is_peak = scores >= tf.nn.max_pool1d(scores[..., None], 3, 1, "SAME")[..., 0]
    return tf.math.top_k(scores * tf.cast(is_peak, scores.dtype), 100)


_WRONG_PICKS = {
    "few_left": (lambda x: _peaks(x)[0], lambda x: _peaks(x)[0] * np.float32(np.arange(100) < 5)),
    "all_first": (lambda x: _peaks(x)[1], lambda x: tf.minimum(_peaks(x)[1], 0)),
    "count": (lambda x: tf.where(x > 0), lambda x: tf.where(x > 2)),
}


@pytest.mark.parametrize("quantization", [None, "float16"])
@pytest.mark.parametrize("kind", _WRONG_PICKS)
def test_wrong_picks_are_not_put_down_to_rounding(kind, quantization, convert_instead, path):
    sound, broken = _WRONG_PICKS[kind]
    convert_instead(broken)
    with pytest.raises(ValueError, match="The file is wrong"):
        tf_roiops.export_litert(function(sound, [2, 999]), path, quantization=quantization)


def _suppressed(scores):
    boxes = np.float32(np.arange(200)[:, None] * [1, 0, 1, 0] + [0, 0, 8, 8])
    return tf.image.non_max_suppression(boxes, scores[0], 20, 0.3)


_PICKS = {
    "top_k": lambda x: tf.math.top_k(x, 30).indices,
    "argmax": lambda x: keras.ops.argmax(x, -1),
    "threshold": lambda x: tf.where(x > 0.5),
    "suppression": _suppressed,
}


@pytest.mark.parametrize("kind", _PICKS)
def test_a_sound_model_may_pick_differently_in_int8(kind, path):
    keras.utils.set_random_seed(0)
    dense = [keras.layers.Dense(200, activation) for activation in ("relu", None)]
    network = keras.Sequential([keras.Input((32,)), *dense])
    model = function(lambda x: _PICKS[kind](network(x)), [64, 32])
    typical = list(np.random.default_rng(0).standard_normal((8, 64, 32), "f"))
    tf_roiops.export_litert(model, path, representative_dataset=typical)
    assert not all(np.array_equal(run(path, a=x), model(x)) for x in typical)


def test_a_near_tie_may_fall_the_other_way_in_float32(export, convert_instead, path):
    convert_instead(lambda x: tf.argmax(x + np.float32([0, 0, 3e-7])))
    example = np.float32([0.2, 0.7, 0.7])
    export(function(tf.argmax, [3]), path, example_inputs=example)
    assert run(path, a=example) == 2


_CHOOSY = {
    "positive": (tf.math.log, [[None, 3]], "float32"),
    "even": (lambda x: tf.nn.space_to_depth(x, 32), [[None, None, None, 1]], "float32"),
    "square": (lambda x: x + tf.transpose(x, [0, 2, 1]), [[None] * 3], "float32"),
    "long": (lambda x: tf.math.top_k(x, 500).values, [[None]], "float32"),
    "indices": (lambda x: tf.gather([1.5, 2.5], x), [[None, 9]], "int32"),
    "boxes": (
        lambda x, y: tf_roiops.roi_align(x, y, 1, sampling_ratio=1),
        [[None, None, None, 1], [None, 5]],
        "float32",
    ),
}


@pytest.mark.covers
@pytest.mark.parametrize("kind", _CHOOSY)
def test_inputs_are_drawn_that_suit_the_model(kind, export, path):
    body, shapes, dtype = _CHOOSY[kind]
    (error,) = export(function(body, *shapes, dtype=dtype), path).values()
    assert error < 1e-4


def test_examples_are_asked_for_when_nothing_can_be_compared(export, path):
    model = function(lambda x: tf.sqrt(x - 100), [2])
    with pytest.warns(UserWarning, match="could not be compared.*example_inputs"):
        (error,) = export(model, path).values()
    assert math.isnan(error) and path.exists()
    one = np.float32([104, 109])
    for examples in one, [one], [[one], [one + 1]], {"a": one}, lambda: iter([one]):
        (error,) = export(model, path, example_inputs=examples).values()
        assert error < 1e-5


def test_examples_that_do_not_fit_are_named(export, path):
    model = function(lambda x: tf.gather([1.0], x), [2], dtype="int32")
    with pytest.raises(ValueError, match=r"example_inputs must hold a \(2,\)"):
        export(model, path, example_inputs=[np.zeros(3)])
    with pytest.raises(ValueError, match="The model itself fails"):
        export(model, path, example_inputs=np.int32([0, 7]))


def crash(*_, **__):
    ctypes.string_at(0)


@pytest.mark.covers
def test_a_converter_that_crashes_is_reported(export, path, monkeypatch):
    for module in litert, onnx:
        monkeypatch.setattr(module.conversion, "convert", crash)
    with pytest.raises(ValueError, match=r"crashed \(Segmentation fault\)"):
        export(function(_doubled, [3]), path)


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(export, path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_text("older")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*model"):
        export(function(_doubled, [3]), path)
    assert [x.read_text() for x in path.parent.iterdir()] == ["older"]


def test_held_tensors_are_stored_and_unused_inputs_stay(export, path):
    held, weight, small = tf.range(300.0), tf.Variable(2.0), tf.constant([7])
    inner = tf.function(lambda x: x * held * weight * tf.cast(small % 2, tf.float32))
    # With argmax, each exporter edits the graph.
    export(
        function(
            lambda x, unused: inner(x) * keras.ops.cast(keras.ops.argmax(x) + 1, "float32"),
            [300],
            [1],
        ),
        path,
    )
    ones = np.ones(300, "f")
    harness.assert_close(run(path, a=ones, b=ones[:1]), 2 * held)


@pytest.mark.parametrize("pick", [keras.ops.argmax, keras.ops.argmin])
def test_keras_argmax_converts_and_tells_the_zeros_apart(pick, export, path):
    x = np.float32([[-0.0, 0, -0.0], [0, -0.0, 0], [-1, 3, 2]])
    export(function(lambda x: pick(x, 1), [None, 3]), path)
    assert run(path, a=x).tolist() == pick(tf.constant(x), 1).numpy().tolist()


def test_masked_attention_and_a_grid_of_unknown_size_convert(export, path):
    layer, x = tf_roiops.layers.DeformAttention(1, 1, 1), np.random.rand(2, 4, 2).astype("f")

    def attend(x):
        attended = layer(x, x, x[:, :, None], [(2, 2)], value_mask=x[..., 0] > 0.5)
        grid = tf_roiops.affine_grid(tf.eye(2, 3, [1]), keras.ops.shape(x)[:2])
        return attended + grid[0]

    expected = attend(tf.constant(x))
    export(function(attend, [None, None, 2]), path, example_inputs=x)
    harness.assert_close(run(path, a=x), expected)


def _pooler(policy):
    images, boxes = keras.Input((None, None, 3), name="a"), keras.Input((None, 4), name="b")
    features = keras.layers.Rescaling(0.1, dtype=policy)(images)
    features = keras.layers.Conv2D(4, 1, dtype=policy)(features)
    pooled = tf_roiops.layers.RoIAlign(2, sampling_ratio=1, dtype=policy)(features, boxes)
    return models.randomize(keras.Model([images, boxes], keras.ops.cast(pooled, features.dtype)))


@pytest.mark.covers("export policy", "export in_function")
@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_a_mixed_model_is_written_in_float32(policy, in_function, export, path):
    model, (a, b) = _pooler(policy), models.inputs()
    before = model([a, b])
    wrapped = function(lambda *x: model(list(x)), [None, None, None, 3], [None, None, 4])
    export(wrapped if in_function else model, path)
    got = run(path, a=a, b=b)
    assert got.dtype == np.float32
    # A function's trace has already rounded its constants.
    np.testing.assert_allclose(got, _pooler("float32")([a, b]), atol=1e-4 if in_function else 1e-6)
    np.testing.assert_array_equal(model([a, b]), before, strict=True)


def test_a_ragged_input_is_refused(export, path):
    inputs = [keras.Input((8, 8, 1)), keras.Input((None, 4), ragged=True)]
    with pytest.raises(ValueError, match="boxes_per_image"):
        export(keras.Model(inputs, tf_roiops.layers.RoIAlign(1)(*inputs)), path)


def test_an_error_tells_numbered_layers_apart(export, path):
    sound, odd = (
        keras.layers.Lambda(x, name=n) for x, n in ((tf.abs, "f"), (tf.math.digamma, "f_1"))
    )
    with pytest.raises(ValueError, match="Digamma in the layer 'f_1'"):
        export(keras.Sequential([keras.Input((4,)), sound, odd]), path)
