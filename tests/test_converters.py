"""Portable graphs in ONNX Runtime and LiteRT. The table in docs/export.md lists what runs here."""

import os

import cases
import export_models
import harness
import layouts
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = pytest.importorskip("onnxruntime")
tf2onnx = pytest.importorskip("tf2onnx")
litert = pytest.importorskip("ai_edge_litert.interpreter")

pytestmark = pytest.mark.usefixtures("cpu")


def in_onnx_runtime(function, specs):
    """Converts a tf.function, and returns a function from named arrays to its output."""
    model, _ = tf2onnx.convert.from_function(function, specs, opset=17)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda **arrays: session.run(None, arrays)[0]


def in_litert(function, specs):
    concrete = function.get_concrete_function(*specs)
    return run_litert(tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module()))


def run_litert(converter):
    runner = litert.Interpreter(model_content=converter.convert()).get_signature_runner()
    return lambda **arrays: runner(**arrays)["output_0"]


# Loops take longest to convert, so one op stands for the others whose ratio may be adaptive.
CASES = {name: harness.small_case(name) for name in harness.VARIANTS if "levels" not in name}
for name, case in CASES.items():
    if "sampling_ratio" in case.options:
        CASES[name] = case.replace(sampling_ratio=0 if name == "roi_align-max" else (1, 2))
# A single bin, sample or tap makes constants of zeros, which converters are keen to fold.
CASES["one_bin"] = CASES["deform_ps_roi_pool"].replace(
    offsets=None, output_size=1, sampling_ratio=1
)
CASES["one_tap"] = cases.get("deform_conv2d", "small3")


def arrays_of(case):
    tensors = tf.nest.flatten(harness.tensors_of(case))
    return {f"input_{index}": tensor.numpy() for index, tensor in enumerate(tensors)}


@pytest.mark.parametrize("convert", [in_onnx_runtime, in_litert])
@pytest.mark.parametrize("name", CASES)
def test_an_op_converts_with_unknown_batch_size_and_box_count(name, convert):
    case = CASES[name]
    tensors = harness.tensors_of(case)

    def known_shape(name, x):
        if name == "filters":
            return x.shape
        per_box = "boxes" in tensors and name != "features"
        return [None, *x.shape[1:]] if per_box else [None, None, None, x.shape[3]]

    shapes = [known_shape(key, x) for key in sorted(tensors) for x in tf.nest.flatten(tensors[key])]
    specs = [tf.TensorSpec(s, name=key) for s, key in zip(shapes, arrays_of(case), strict=True)]

    @tf.function(autograph=False)
    def function(*flat):
        return harness.function_of(case)(**tf.nest.pack_sequence_as(tensors, flat))

    with tf_roiops.portable():
        converted = convert(function, specs)
    harness.assert_close(converted(**arrays_of(case)), case.output)

    # The native op says where NaN may go. Converters are apt to spread it.
    spoiled = case.replace(features=harness.each(np.copy, case.arrays["features"]))
    tf.nest.flatten(spoiled.arrays["features"])[0][:, 0, 0] = np.nan
    if "boxes" not in case.arrays:
        spoiled = spoiled.replace(offsets=case.arrays["offsets"] + np.float32(1 / 64))
        spoiled.arrays["offsets"][0, 2, [1, 2], [0, 1]] = np.nan, np.inf
    expected = harness.function_of(case)(**spoiled.arrays).numpy()
    if "boxes" in case.arrays:
        spoiled = layouts.with_box_entries(spoiled, np.s_[:2, :2], [[0, np.nan], [-1, np.nan]])
        expected[0], expected[1] = np.nan, 0
        none = converted(**arrays_of(layouts.take_rows(case, [])))
        assert none.shape == (0, *case.output.shape[1:])
    np.testing.assert_allclose(converted(**arrays_of(spoiled)), expected, atol=1e-4)


@pytest.mark.parametrize("target", ["onnx", "litert"])
def test_a_detector_converts_and_serves_any_size(target, tmp_path):
    model = export_models.detector()
    specs = [tf.TensorSpec(x.shape, name=x.name) for x in model.inputs]
    with tf_roiops.portable():
        if target == "onnx":
            converted = in_onnx_runtime(tf.function(lambda *inputs: model(list(inputs))), specs)
        else:
            model.export(str(tmp_path), verbose=False)
            converted = run_litert(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)))
    for images, boxes in export_models.inputs(), export_models.inputs(1, (14, 8), 5):
        harness.assert_close(converted(images=images, boxes=boxes), model([images, boxes]))
