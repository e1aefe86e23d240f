"""What both exporters share: they refuse a wrong file, and only a wrong one."""

import ctypes
import io
import os
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import harness, models
from tests.support.exported import function, plant, run, runner
from tf_roiops._tensorflow import litert, onnx
from tf_roiops._tensorflow.exporting import export as steps
from tf_roiops._tensorflow.exporting import progress, worker

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]


def _doubled(x):
    return {"same": x + 1, "twice": tf.multiply(x, 2, "doubled")}


_BROKEN = {
    "values": (lambda x: 2.02 * x, "'twice' differs"),
    "one_value": (lambda x: tf.where(x == tf.reduce_max(x), x, 2 * x), "'twice' differs"),
    "nan": (lambda x: 2 * tf.sqrt(x) ** 2, "'twice' differs"),
    "shape": (lambda x: 2 * x[:, 1:], "'twice' has shape"),
    "odd_size": (lambda x: 2 * x[:, : tf.shape(x)[1] // 2 * 2], "'twice' has shape"),
    "sparse": (lambda x: 2 * x * (x / x), "'twice' differs"),
    "run": (lambda x: 2 * tf.reshape(x, [-1, 1001]), r"It was given a \(2, 64\).*[Rr]eshape"),
}


@pytest.mark.covers
@pytest.mark.parametrize("kind", _BROKEN)
def test_a_broken_conversion_is_refused(kind, export, path, monkeypatch):
    body, complaint = _BROKEN[kind]
    plant(monkeypatch, "doubled$", lambda x, _: body(x))
    path.write_text("older")
    with pytest.raises(ValueError, match=f"(?s)nothing was written.*{complaint}"):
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


def test_max_error_moves_the_limit_either_way(export, path, monkeypatch):
    plant(monkeypatch, "doubled$", lambda x, _: 2.5 * x)
    model = function(_doubled, [40, 30])
    assert export(model, path, max_error=0.3)["twice"] == pytest.approx(0.25, abs=0.01)
    with pytest.raises(ValueError, match=r"error of 0.25\d*, above 0.1"):
        export(model, path, max_error=0.1)
    with pytest.raises(ValueError, match="max_error must be"):
        export(model, path, max_error=float("nan"))


@pytest.mark.parametrize(("quantization", "factor"), [("weights", 2.5), ("float16", 2.2)])
def test_a_quantised_output_that_is_out_of_scale_is_refused(
    quantization, factor, path, monkeypatch
):
    plant(monkeypatch, "doubled$", lambda x, _: factor * x)
    with pytest.raises(ValueError, match="'twice' differs"):
        tf_roiops.export_litert(function(_doubled, [40, 30]), path, quantization=quantization)


def test_nan_in_one_output_leaves_the_others_compared(path, monkeypatch):
    plant(monkeypatch, "doubled$", lambda x, _: 3 * x)
    model = function(lambda x: {**_doubled(x), "roots": tf.sqrt(x - np.float32([0, 1e9]))}, [9, 2])
    with pytest.raises(ValueError, match="'twice' differs"):
        tf_roiops.export_onnx(model, path)


def test_a_file_that_fails_on_no_boxes_is_refused(export, path, monkeypatch):
    def pool(boxes):
        return tf_roiops.roi_align(
            np.ones((2, 4, 4, 1), "f"), _doubled(boxes)["twice"], 1, sampling_ratio=1
        )

    plant(monkeypatch, "doubled$", lambda x, _: 2 * x + 1e-9 * tf.gather(x, [0], axis=1))
    with pytest.raises(ValueError, match=r"given a \(2, 0, 4\).*never meets.*example_inputs"):
        export(function(pool, [2, None, 4]), path)
    export(function(pool, [2, None, 4]), path, example_inputs=np.ones((2, 3, 4)))


def test_a_sequence_model_is_not_asked_to_take_no_steps(export, path):
    model = keras.Sequential([keras.Input((None, 4)), keras.layers.Conv1D(3, 3, padding="same")])
    assert max(export(model, path).values()) < 1e-5


def test_one_runner_serves_an_image_without_boxes_after_one_with_boxes(export, path):
    model = _pooler("float32")
    export(model, path)
    serve, (a, b) = runner(path), models.inputs()
    for count in 3, 0, 2:
        (got,) = serve(a=a, b=b[:, :count]).values()
        harness.assert_close(got, model([a, b[:, :count]]))


def test_outputs_keep_their_order_and_their_keys(export, path):
    export(function(lambda x: [x[:n] + 1 for n in range(1, 13)], [20]), path)
    assert list(map(len, runner(path)(a=np.zeros(20, "f")).values())) == list(range(1, 13))
    nested = function(lambda x: {"z": x, "a": x + 1, "found": {"rows": [x + 2, x + 3]}}, [1])
    names = list(export(nested, path))
    own = "a_output" if export is tf_roiops.export_onnx else "a"
    assert names == [own, "found_rows_0", "found_rows_1", "z"]
    got = runner(path)(a=np.zeros(1, "f"))
    assert {name: x[0] for name, x in got.items()} == dict(zip(names, [1, 2, 3, 0], strict=True))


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
    with pytest.raises(ValueError, match=r"could not be compared.*example_inputs"):
        export(model, path)
    assert not path.exists()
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


def test_a_worker_that_prints_as_it_starts_does_not_hang(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('ready' * 100_000)")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    worker._stop()
    assert worker.call(os.getenv, "ORT_DISABLE_TELEMETRY") == "1"
    assert worker.call(print, "x" * 1_000_000) is None


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_is_shown_the_stage(is_terminal, path, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_REFRESH_SECONDS", 0.01)
    tf_roiops.export_litert(function(_doubled, [3]), path)
    assert ("converting for LiteRT" in screen.getvalue()) == is_terminal
    assert screen.getvalue().endswith("\r\x1b[K") == is_terminal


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
    with pytest.raises(ValueError, match=r"(?s)Digamma in the layer 'f_1'.*message was: .*Digamma"):
        export(keras.Sequential([keras.Input((4,)), sound, odd]), path)
