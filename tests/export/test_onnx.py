"""Native ops converted to ONNX with no `portable()` block, and run in ONNX Runtime."""

import collections
import functools
import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness, models

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]

FAMILIES = cases.of_each_family("conversion")
OWN_NODES = {
    name: (family, *entry) for family in FAMILIES for name, entry in family.OWN_NODES.items()
}
TWINS = {name: (family, case) for family in FAMILIES for name, case in family.ONNX_TWINS.items()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def load(path):
    """Returns a function from arrays to the output, and how many nodes there are of each kind."""
    import onnx
    import onnxruntime

    onnx.checker.check_model(path)
    session = onnxruntime.InferenceSession(path)
    names = [x.name for x in session.get_inputs()]
    return (
        lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0],
        collections.Counter(node.op_type for node in onnx.load(path).graph.node),
    )


def exported(family, case, path, **options):
    tensors = harness.tensors_of(case)
    specs = [
        tf.TensorSpec(family.known_shape(key, x), x.dtype)
        for key in sorted(tensors)
        for x in tf.nest.flatten(tensors[key])
    ]

    @tf.function(autograph=False)
    def function(*flat):
        return harness.function_of(case)(**tf.nest.pack_sequence_as(tensors, flat))

    tf_roiops.export_onnx(function, path, input_signature=specs, **options)
    run, kinds = load(path)
    return lambda x: run(*(t.numpy() for t in tf.nest.flatten(harness.tensors_of(x)))), kinds


def test_every_op_is_exported():
    assert {entry[1].op for entry in [*OWN_NODES.values(), *TWINS.values()]} == set(cases.OPS)


@pytest.mark.parametrize("name", OWN_NODES)
def test_an_op_becomes_onnxs_own_node(name, path):
    family, case, kind, count = OWN_NODES[name]
    run, kinds = exported(family, case, path)
    assert (kinds[kind], kinds["Loop"]) == (count, 0)
    harness.assert_close(run(case), case.output)
    for odd, expected in family.odd_inputs(case, finite_maps=True):
        np.testing.assert_allclose(run(odd), expected, atol=1e-4)


def _attend(features, points):
    values = tf.reshape(features, [-1, 64, 2, 4])
    locations = tf.stack([points[..., :2], points[..., 2:]], 2)[:, :, :, None, None]
    return tf_roiops.deform_attention(values, locations, locations[..., 0], level_shapes=[(8, 8)])


_ON_ROWS = {
    "own_node": lambda: functools.partial(tf_roiops.roi_align, output_size=(2, 3)),
    "twin": lambda: functools.partial(tf_roiops.ps_roi_align, output_size=2, sampling_ratio=1),
    "layer": lambda: tf_roiops.layers.DeformRoIPool(2, sampling_ratio=1, hidden_units=(4,)),
    "points": lambda: lambda features, rows: tf_roiops.grid_sample(features, rows[..., :2]),
    "queries": lambda: _attend,
}


@pytest.mark.parametrize("name", _ON_ROWS)
def test_a_batch_of_unknown_size_may_have_no_rows(name, path):
    function, features = _ON_ROWS[name](), np.ones((2, 8, 8, 8), "f")
    some = np.tile(np.float32([0.25, 0.25, 0.75, 0.75]), (2, 3, 1))
    expected = function(features, some).numpy()
    specs = [tf.TensorSpec([None, 8, 8, 8]), tf.TensorSpec([None, None, 4])]
    traced = tf.function(lambda features, rows: function(features, rows), autograph=False)
    tf_roiops.export_onnx(traced, path, input_signature=specs)
    run, _ = load(path)
    harness.assert_close(run(features, some), expected)
    assert run(features, some[:, :0]).shape == expected[:, :0].shape


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [k for k, x in OWN_NODES.items() if k not in getattr(x[0], "NOT_IN_OPENVINO", ())]
)
def test_openvino_runs_onnxs_own_nodes(name, path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)  # It would report to its makers.
    import openvino

    family, case, *_ = OWN_NODES[name]
    exported(family, case, path)
    compiled = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    arrays = [x.numpy() for x in tf.nest.flatten(harness.tensors_of(case))]
    harness.assert_close(compiled(arrays)[0], case.output)


@pytest.mark.slow
@pytest.mark.parametrize("opset", range(15, 22))
def test_every_opset_gives_the_same_results(opset, path):
    model = models.detector()
    tf_roiops.export_onnx(model, path, opset=opset)
    harness.assert_close(load(path)[0](*models.inputs()), model(models.inputs()))


@pytest.mark.parametrize("name", TWINS)
def test_an_op_falls_back_to_its_twin(name, path):
    family, case = TWINS[name]
    run, kinds = exported(family, case, path)
    assert not kinds.keys() & {entry[2] for entry in OWN_NODES.values()}
    harness.assert_close(run(case), case.output)


@pytest.mark.parametrize("route", ["ours", "keras"])
def test_a_detector_serves_any_size(route, path):
    model = models.detector()
    model(list(models.inputs()))
    if route == "ours":
        tf_roiops.export_onnx(model, path)
    else:
        model.export(str(path), format="onnx", verbose=False)
    run, _ = load(path)
    for arrays in models.inputs(), models.inputs(1, (14, 8), 5):
        harness.assert_close(run(*map(np.asarray, arrays)), model(list(arrays)))


def test_ops_convert_side_by_side_in_a_loop_and_from_a_saved_model(path, tmp_path):
    def pool(x, boxes):
        first = tf_roiops.roi_pool(x, boxes, 2, box_indices=[1, -1])
        second = tf_roiops.roi_pool(2 * x, boxes, 2, boxes_per_image=[2, 0])
        return first + second + tf.map_fn(lambda one: tf_roiops.roi_align(one[None], boxes, 2), x)

    arrays = np.random.rand(2, 8, 8, 3).astype("f"), np.float32([[1, 1, 6, 5], [0, 2, 3, 7]])
    specs, module = [tf.TensorSpec(x.shape) for x in arrays], tf.Module()
    module.pool = tf.function(pool, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(tmp_path / "saved"))
    loaded = tf.saved_model.load(str(tmp_path / "saved"))
    tf_roiops.export_onnx(loaded.pool, path, input_signature=specs)
    harness.assert_close(load(path)[0](*arrays), pool(*arrays))


@pytest.mark.parametrize(("opset", "side", "count"), [(20, 8, 1), (20, 9, 1), (18, 8, 0)])
def test_strided_same_padding_takes_onnxs_node_where_sizes_are_known(opset, side, count, path):
    layer = tf_roiops.layers.DeformConv2D(4, (3, 4), strides=(2, 3), padding="same", modulated=True)
    model = keras.Sequential([keras.Input((side, side + 2, 2)), layer])
    models.randomize(model)
    tf_roiops.export_onnx(model, path, opset=opset)
    run, kinds = load(path)
    x = np.random.rand(2, side, side + 2, 2).astype("f")
    harness.assert_close(run(x), model(x))
    assert kinds["DeformConv"] == count


def pooling_model(dtype):
    inputs = {"x": keras.Input((8, 8, 2), name="x"), "boxes": keras.Input((None, 4), name="boxes")}
    features = keras.layers.Conv2D(2, 1, dtype=dtype)(inputs["x"])
    return keras.Model(inputs, tf_roiops.layers.RoIAlign(2, dtype=dtype)(features, inputs["boxes"]))


@pytest.mark.parametrize("dtype", ["float32", "mixed_float16"])
def test_inputs_keep_their_names(dtype, path):
    import onnxruntime

    model = pooling_model(dtype)
    tf_roiops.export_onnx(model, path)
    given = {"x": np.random.rand(1, 8, 8, 2).astype("f"), "boxes": np.float32([[[1, 1, 6, 5]]])}
    (got,) = onnxruntime.InferenceSession(path).run(None, given)
    np.testing.assert_allclose(got, model(given), atol=5e-3)


def test_a_model_that_cannot_run_is_refused_and_an_older_file_is_kept(path):
    path.write_text("older")
    with pytest.raises(ValueError, match="bfloat16 or float64, build it again in float32"):
        tf_roiops.export_onnx(pooling_model("mixed_bfloat16"), path)
    assert path.read_text() == "older"


def test_wrong_arguments_are_named(path):
    with pytest.raises(ValueError, match="opset must be from 15 to 21"):
        tf_roiops.export_onnx(pooling_model("float32"), path, opset=22)
    with pytest.raises(ValueError, match="Give input_signature"):
        tf_roiops.export_onnx(tf.function(tf.abs), path)
    with pytest.raises(TypeError, match=r"a Keras model or a tf\.function"):
        tf_roiops.export_onnx(np.abs, path)


@pytest.mark.parametrize(
    "imports",
    [
        "import tf2onnx, tf_roiops",
        "import tf_roiops; assert 'onnx' not in sys.modules; import tf2onnx",
    ],
)
def test_the_order_of_imports_does_not_matter(imports):
    known = "assert 'RoiopsRoiPool' in tf2onnx.handler.tf_op.create_mapping(15, None)"
    subprocess.run([sys.executable, "-c", f"import sys; {imports}; {known}"], check=True)


def test_tf2onnx_keeps_the_rank_of_a_result_that_is_reshaped(path):
    """A result of one channel reaches this form, but only in some of tf2onnx's runs."""
    import onnx
    from tf2onnx.graph import GraphUtil

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 18]>
        last (float[b, 1, h, w] x) => (float[b, h, w, 1] y) <int64[4] order = {0, 2, 3, 1}> {
            [same] same = Identity(x)
            [sizes] sizes = Shape(same)
            [moved] moved = Gather(sizes, order)
            [reshaped] y = Reshape(x, moved)
        }""")
    onnx.save(GraphUtil.optimize_model_proto(model, catch_errors=False), path)
    assert load(path)[0](np.ones((2, 1, 3, 4), "f")).shape == (2, 3, 4, 1)
