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
from tests.support.marks import slow_unless

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]

FAMILIES = cases.of_each_family("conversion")
OWN_NODES = {
    name: (family, *entry) for family in FAMILIES for name, entry in family.OWN_NODES.items()
}
READ_MAPS = {name: entry for name, entry in OWN_NODES.items() if entry[1].map_name}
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

    example = [x.numpy() for x in tf.nest.flatten(tensors)]
    tf_roiops.export_onnx(function, path, input_signature=specs, example_inputs=example, **options)
    run, kinds = load(path)
    return lambda x: run(*map(np.asarray, tf.nest.flatten(harness.tensors_of(x)))), kinds


def test_every_op_is_exported():
    assert {entry[1].op for entry in [*OWN_NODES.values(), *TWINS.values()]} == set(cases.OPS)


def _is_first_of_its_op(table):
    first = {entry[1].op: name for name, entry in reversed(table.items())}
    return set(first.values()).__contains__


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


IN_OPENVINO = {
    name: entry
    for name, entry in ({f"{k}-twin": x for k, x in TWINS.items()} | OWN_NODES).items()
    if name not in getattr(entry[0], "NOT_IN_OPENVINO", ())
}


@pytest.mark.parametrize(
    "name", slow_unless(IN_OPENVINO, lambda name: name in ("fixed", "rotated_nms-twin"))
)
def test_openvino_runs_the_file(name, path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)  # It would report to its makers.
    import openvino

    family, case, *_ = IN_OPENVINO[name]
    exported(family, case, path)
    compiled = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    arrays = [x.numpy() for x in tf.nest.flatten(harness.tensors_of(case))]
    harness.assert_close(compiled(arrays)[0], case.output)


@pytest.mark.parametrize("opset", slow_unless(range(15, 22), lambda opset: opset == 21))
def test_every_opset_gives_the_same_results(opset, path):
    model = models.detector()
    tf_roiops.export_onnx(model, path, opset=opset)
    run, _ = load(path)
    for arrays in models.inputs(), models.inputs(1, (14, 8), 5):
        harness.assert_close(run(*arrays), model(arrays))


@pytest.mark.parametrize("name", slow_unless(TWINS, _is_first_of_its_op(TWINS)))
def test_an_op_falls_back_to_its_twin(name, path):
    family, case = TWINS[name]
    run, kinds = exported(family, case, path)
    assert not kinds.keys() & {entry[2] for entry in OWN_NODES.values()}
    harness.assert_close(run(case), case.output)


@pytest.mark.slow
def test_keras_exports_a_detector_that_serves_any_size(path):
    model = models.detector()
    model(list(models.inputs()))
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


def test_inputs_keep_their_names(path):
    import onnxruntime

    model = pooling_model("float32")
    tf_roiops.export_onnx(model, path)
    given = {"x": np.random.rand(1, 8, 8, 2).astype("f"), "boxes": np.float32([[[1, 1, 6, 5]]])}
    (got,) = onnxruntime.InferenceSession(path).run(None, given)
    np.testing.assert_allclose(got, model(given), atol=5e-3)


def test_a_model_that_cannot_run_is_refused_and_an_older_file_is_kept(path):
    path.write_text("older")
    with pytest.raises(ValueError, match="build it again in float32"):
        tf_roiops.export_onnx(pooling_model("bfloat16"), path)
    odd = keras.layers.Lambda(tf.math.digamma, name="odd")
    with pytest.raises(ValueError, match="fails at Digamma in the layer 'odd'"):
        tf_roiops.export_onnx(keras.Sequential([keras.Input((4,)), odd]), path)
    assert path.read_text() == "older"


def test_wrong_arguments_are_named(path):
    with pytest.raises(ValueError, match="opset must be from 15 to 21"):
        tf_roiops.export_onnx(pooling_model("float32"), path, opset=22)
    with pytest.raises(ValueError, match="Give input_signature"):
        tf_roiops.export_onnx(tf.function(tf.abs), path)
    with pytest.raises(TypeError, match=r"a Keras model or a tf\.function"):
        tf_roiops.export_onnx(np.abs, path)


_KNOWS_OUR_OPS = "assert 'RoiopsRoiPool' in tf2onnx.handler.tf_op.create_mapping(15, None)"
_OWN_OPTIMISERS = "all('tf2onnx' in x.__module__ for x in tf2onnx.optimizer._optimizers.values())"


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(f"import tf2onnx, tf_roiops; {_KNOWS_OUR_OPS}", marks=pytest.mark.slow),
        "import tf_roiops; assert 'onnx' not in sys.modules; import tf2onnx; "
        f"{_KNOWS_OUR_OPS}; assert {_OWN_OPTIMISERS}",
    ],
    ids=["before", "after"],
)
def test_tf2onnx_gains_our_ops_and_keeps_its_optimisers_in_either_order_of_imports(script):
    subprocess.run([sys.executable, "-c", f"import sys; {script}"], check=True)


def test_a_tf2onnx_that_lacks_what_we_call_can_still_be_imported(monkeypatch):
    import tf2onnx

    monkeypatch.delitem(sys.modules, "tf_roiops._tensorflow.onnx.handlers")
    monkeypatch.delattr(tf2onnx.handler, "tf_op")
    with pytest.warns(UserWarning, match="tf_op.*pip install"):
        tf_roiops._tensorflow.onnx.join_tf2onnx()


@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_a_result_of_one_channel_keeps_its_rank_under_tf2onnxs_own_optimisers(data_format):
    import onnxruntime
    import tf2onnx

    order = [0, 3, 1, 2] if data_format == "channels_first" else [0, 1, 2, 3]
    arrays = {name: np.ones((2, 3, 4, n), "f").transpose(order) for name, n in (("a", 1), ("b", 2))}
    shapes = {name: np.take([None, None, None, n], order) for name, n in (("a", 1), ("b", 2))}
    warp = tf.function(lambda a, b: tf_roiops.dense_image_warp(a, b, data_format=data_format))
    specs = [tf.TensorSpec(shape, name=name) for name, shape in shapes.items()]
    model, _ = tf2onnx.convert.from_function(warp, specs, opset=17)
    (got,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, arrays)
    harness.assert_close(got, arrays["a"])


def test_a_runtime_without_deform_conv_gets_the_twin(path, monkeypatch):
    import onnxruntime

    monkeypatch.setattr(onnxruntime, "__version__", "1.23.2")
    monkeypatch.setattr(tf_roiops._tensorflow.exporting.worker, "call", lambda call, *x: call(*x))
    family, case, *_ = next(x for x in OWN_NODES.values() if x[2] == "DeformConv")
    run, kinds = exported(family, case, path)
    assert "DeformConv" not in kinds
    harness.assert_close(run(case), case.output)


def test_a_reshape_keeps_a_size_of_zero(path):
    def swap(x):
        return tf.reshape(x, tf.unstack(tf.shape(x))[::-1])

    tf_roiops.export_onnx(tf.function(swap, input_signature=[tf.TensorSpec([None] * 3)]), path)
    assert load(path)[0](np.zeros((2, 3, 0), "f")).shape == (0, 3, 2)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_are_divided_as_in_python(dtype, path):
    x, y = (a.ravel().astype(dtype) for a in np.meshgrid(range(-7, 8), [-3, -1, 2, 5]))

    def divide(x, y):
        # The last is inside a loop.
        return tf.stack([x // y, x % y, tf.map_fn(lambda one: one % 4, x)])

    specs = [tf.TensorSpec([None], dtype)] * 2
    tf_roiops.export_onnx(tf.function(divide, input_signature=specs), path, check=False)
    assert load(path)[0](x, y).tolist() == np.stack([x // y, x % y, x % 4]).tolist()


_SAMPLERS = {
    name: entry[:2]
    for name, entry in READ_MAPS.items()
    if entry[1].positions and entry[2] != "RoiAlign"
}


@pytest.mark.parametrize("name", slow_unless(_SAMPLERS, lambda x: x in cases.OPS or x == "conv0"))
def test_huge_positions_give_the_native_results(name, path):
    family, case = _SAMPLERS[name]
    (argument,) = case.given(case.positions)
    run, _ = exported(family, case, path)
    for size in 3e9, -1e10, 1e20, -3e38:
        moved = case.arrays[argument].copy()
        moved.flat[::7] = size
        huge = case.replace(**{argument: moved})
        harness.assert_close(run(huge), harness.output_of(huge), f"at {size}")


@pytest.mark.parametrize("name", slow_unless(READ_MAPS, lambda x: x in (*cases.OPS, "pyramid")))
def test_an_empty_map_gives_the_native_results(name, path):
    family, case, *_ = OWN_NODES[name]
    run, _ = exported(family, case, path)
    empty = family.without_pixels(case)
    harness.assert_close(run(empty), harness.output_of(empty))


@pytest.mark.covers
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", ["reflection", "border", "zeros"])
def test_nearest_breaks_ties_as_the_native_op_does(padding_mode, align_corners, path):
    options = {"mode": "nearest", "padding_mode": padding_mode, "align_corners": align_corners}
    sample = functools.partial(tf_roiops.grid_sample, **options)
    side = 4 + align_corners
    features = np.arange(side * side, dtype="f").reshape(1, side, side, 1)
    grid = np.float32(np.stack(np.meshgrid(*[np.arange(-40, 41) / 8] * 2), -1)[None])
    specs = [tf.TensorSpec(x.shape) for x in (features, grid)]
    tf_roiops.export_onnx(tf.function(lambda *x: sample(*x), input_signature=specs), path)
    harness.assert_close(load(path)[0](features, grid), sample(features, grid))
