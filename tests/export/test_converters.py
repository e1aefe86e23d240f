"""Portable graphs, and export_litert's files, in ONNX Runtime and LiteRT, on odd inputs too."""

import contextlib
import itertools
import os
import tempfile

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness, models
from tests.support.marks import slow_unless

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]


def in_onnx_runtime(function, specs):
    """Converts a tf.function, and returns a function from named arrays to its output."""
    import onnxruntime
    import tf2onnx

    model, _ = tf2onnx.convert.from_function(function, specs, opset=17)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda **arrays: session.run(None, {k: np.asarray(x) for k, x in arrays.items()})[0]


def by_export_litert(function, specs):
    from ai_edge_litert import interpreter

    with tempfile.NamedTemporaryFile() as file:
        tf_roiops.export_litert(function, file.name, input_signature=specs, check=False)
        runner = interpreter.Interpreter(file.name).get_signature_runner()
    return lambda **arrays: runner(**arrays)["output_0"]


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


# In CI, test_onnx.py converts every op: to its twin, or to a node of ONNX's own.
@pytest.mark.parametrize(
    ("name", "convert"),
    slow_unless(
        [
            (name, convert)
            for name, convert in itertools.product(
                CASES, [in_onnx_runtime, in_litert, by_export_litert]
            )
            if convert is not in_litert or name not in getattr(CASES[name][0], "IN_FLOAT64", ())
        ],
        lambda name, convert: convert is by_export_litert or name == "roi_align",
    ),
)
def test_an_op_converts_with_unknown_sizes(name, convert):
    family, case = CASES[name]
    tensors = harness.tensors_of(case)
    shapes = [
        family.known_shape(key, x) for key in sorted(tensors) for x in tf.nest.flatten(tensors[key])
    ]
    named = zip(shapes, arrays_of(case).items(), strict=True)
    specs = [tf.TensorSpec(shape, x.dtype, key) for shape, (key, x) in named]

    @tf.function(autograph=False)
    def function(*flat):
        return harness.function_of(case)(**tf.nest.pack_sequence_as(tensors, flat))

    with contextlib.nullcontext() if convert is by_export_litert else tf_roiops.portable():
        converted = convert(function, specs)
    harness.assert_close(converted(**arrays_of(case)), case.output)

    # Converters are apt to spread NaN.
    for odd, expected in family.odd_inputs(case):
        got = converted(**arrays_of(odd))
        assert got.shape == expected.shape
        np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize(
    "name", slow_unless(CASES, lambda x: x in ("grid_sample", "rotated_iou", "roi_align"))
)
def test_litert_keeps_nan_in_its_place_with_fixed_sizes(name):
    """With those, its delegate takes over the arithmetic, and simplifies it."""
    family, case = CASES[name]
    odd, expected = next(family.odd_inputs(case))
    tensors, arrays = harness.tensors_of(odd), arrays_of(odd)
    function = tf.function(
        lambda *x: harness.function_of(odd)(**tf.nest.pack_sequence_as(tensors, x)), autograph=False
    )
    specs = [tf.TensorSpec(x.shape, x.dtype, key) for key, x in arrays.items()]
    np.testing.assert_allclose(by_export_litert(function, specs)(**arrays), expected, atol=1e-4)


def test_a_training_step_with_matching_converts_for_litert():
    @tf.function(autograph=False)
    def step(maps, costs):
        with tf.GradientTape() as tape:
            tape.watch(maps)
            crops = tf_roiops.roi_align(maps, [[0, 1, 3, 4], [1, 0, 4, 2]], 2, sampling_ratio=1)
            matched = tf_roiops.take_rows(crops, tf_roiops.linear_assignment(costs))
            loss = tf.reduce_sum(matched**2)
        return tape.gradient(loss, maps)

    arrays = {"maps": np.random.rand(1, 5, 5, 2).astype("f"), "costs": np.float32([[3, 1]])}
    specs = [tf.TensorSpec(x.shape, name=name) for name, x in arrays.items()]
    harness.assert_close(by_export_litert(step, specs)(**arrays), step(**arrays))


@pytest.mark.parametrize("convert", [in_onnx_runtime, in_litert])
def test_affine_grid_converts_with_an_unknown_size(convert):
    @tf.function(autograph=False)
    def grid(theta, like):
        return tf_roiops.affine_grid(theta, tf.shape(like))

    specs = [tf.TensorSpec([None] * 3, name="theta"), tf.TensorSpec([None] * 2, name="like")]
    arrays = {"theta": np.random.rand(2, 2, 3).astype("f"), "like": np.zeros((3, 5), "f")}
    harness.assert_close(convert(grid, specs)(**arrays), grid(**arrays))


@pytest.mark.parametrize("target", [pytest.param("onnx", marks=pytest.mark.slow), "litert"])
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
