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


# In CI, test_onnx.py converts every op: to its twin, or to a node of ONNX's own.
@pytest.mark.parametrize(
    "convert", [pytest.param(in_onnx_runtime, marks=pytest.mark.slow), in_litert]
)
@pytest.mark.parametrize("name", CASES)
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

    with tf_roiops.portable():
        converted = convert(function, specs)
    harness.assert_close(converted(**arrays_of(case)), case.output)

    # Converters are apt to spread NaN.
    for odd, expected in family.odd_inputs(case):
        got = converted(**arrays_of(odd))
        assert got.shape == expected.shape
        np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize("convert", [in_onnx_runtime, in_litert])
def test_affine_grid_converts_with_an_unknown_size(convert):
    @tf.function(autograph=False)
    def grid(theta, like):
        return tf_roiops.affine_grid(theta, tf.shape(like))

    specs = [tf.TensorSpec([None] * 3, name="theta"), tf.TensorSpec([None] * 2, name="like")]
    arrays = {"theta": np.random.rand(2, 2, 3).astype("f"), "like": np.zeros((3, 5), "f")}
    harness.assert_close(convert(grid, specs)(**arrays), grid(**arrays))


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


def quantized(function, arrays, **settings):
    specs = [tf.TensorSpec(x.shape, name=name) for name, x in arrays.items()]
    with tf_roiops.portable():
        concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = settings.get("types", [])
    converter.representative_dataset = settings.get("samples")
    return run_litert(converter)(**arrays)


def test_float16_conversion_keeps_each_box_on_its_level():
    sides = np.float32([111, 112, 223, 224, 300, 447, 448, 900])
    arrays = {"boxes": sides[:, None] * np.float32([0, 0, 1, 1])}
    arrays |= {f"p{n}": np.full([1, 1024 >> n, 1024 >> n, 1], n, "float32") for n in range(2, 6)}

    def pool(boxes, *maps):
        scales = [1 / 4, 1 / 8, 1 / 16, 1 / 32]
        return tf_roiops.multilevel_roi_align(
            list(maps), boxes, 1, spatial_scales=scales, sampling_ratio=2
        )

    got = quantized(pool, arrays, types=[tf.float16])
    np.testing.assert_allclose(got.ravel(), [2, 3, 3, 4, 4, 4, 5, 5], atol=0.01)


def test_int8_conversion_does_not_take_good_boxes_for_bad_ones():
    arrays = {"boxes": np.float32([[1, 1, 5, 5]]), "features": np.full([1, 8, 8, 1], 3, "float32")}

    def pool(boxes, features):
        return tf_roiops.roi_align(features, boxes, (1, 2), sampling_ratio=2)

    got = quantized(pool, arrays, samples=lambda: [arrays])
    np.testing.assert_allclose(got.ravel(), [3, 3], atol=0.1)


@pytest.mark.parametrize("name", CASES)
def test_float16_holds_every_constant_of_a_twin(name):
    case = CASES[name][1]
    function = tf.function(lambda x: harness.function_of(case)(**x), autograph=False)
    with tf_roiops.portable():
        graph = function.get_concrete_function(harness.tensors_of(case)).graph.as_graph_def()
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    constants = [tf.make_ndarray(node.attr["value"].tensor) for node in nodes if node.op == "Const"]
    assert max(np.abs(x).max(initial=0) for x in constants if x.dtype.kind == "f") <= 65504
