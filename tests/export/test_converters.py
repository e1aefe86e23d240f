"""Portable graphs in ONNX Runtime and LiteRT. The table in docs/export.md lists what runs here."""

import os

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness, models

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]


def in_onnx_runtime(function, specs):
    """Converts a tf.function, and returns a function from named arrays to its output."""
    import onnxruntime
    import tf2onnx

    model, _ = tf2onnx.convert.from_function(function, specs, opset=17)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda **arrays: session.run(None, arrays)[0]


def in_litert(function, specs):
    concrete = function.get_concrete_function(*specs)
    return run_litert(tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module()))


def run_litert(converter):
    from ai_edge_litert import interpreter

    runner = interpreter.Interpreter(model_content=converter.convert()).get_signature_runner()
    return lambda **arrays: runner(**arrays)["output_0"]


CASES = {
    name: (family, case)
    for family in cases.of_each_family("conversion")
    for name, case in family.CASES.items()
}


def test_every_op_is_converted():
    assert {case.op for _, case in CASES.values()} == set(cases.OPS)


def arrays_of(case):
    tensors = tf.nest.flatten(harness.tensors_of(case))
    return {f"input_{index}": tensor.numpy() for index, tensor in enumerate(tensors)}


@pytest.mark.parametrize("convert", [in_onnx_runtime, in_litert])
@pytest.mark.parametrize("name", CASES)
def test_an_op_converts_with_unknown_sizes(name, convert):
    family, case = CASES[name]
    tensors = harness.tensors_of(case)
    shapes = [
        family.known_shape(key, x) for key in sorted(tensors) for x in tf.nest.flatten(tensors[key])
    ]
    specs = [tf.TensorSpec(s, name=key) for s, key in zip(shapes, arrays_of(case), strict=True)]

    @tf.function(autograph=False)
    def function(*flat):
        return harness.function_of(case)(**tf.nest.pack_sequence_as(tensors, flat))

    with tf_roiops.portable():
        converted = convert(function, specs)
    harness.assert_close(converted(**arrays_of(case)), case.output)

    # Converters are apt to spread NaN.
    for odd, expected in family.odd_inputs(case):
        got = converted(**arrays_of(odd))
        assert got.shape == expected.shape
        np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize("target", ["onnx", "litert"])
def test_a_detector_converts_and_serves_any_size(target, tmp_path):
    model = models.detector()
    specs = [tf.TensorSpec(x.shape, name=x.name) for x in model.inputs]
    with tf_roiops.portable():
        if target == "onnx":
            converted = in_onnx_runtime(tf.function(lambda *inputs: model(list(inputs))), specs)
        else:
            model.export(str(tmp_path), verbose=False)
            converted = run_litert(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)))
    for images, boxes in models.inputs(), models.inputs(1, (14, 8), 5):
        harness.assert_close(converted(images=images, boxes=boxes), model([images, boxes]))
