"""`export_litert`, in each quantization. test_converters.py has each op with unknown sizes."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness, models

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]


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
    odd = keras.layers.Lambda(tf.math.digamma, name="odd")
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4), odd])
    with pytest.raises(ValueError, match="fails at Digamma in the layer 'odd'"):
        tf_roiops.export_litert(model, path)
    assert path.read_text() == "older"


def test_a_concrete_function_with_native_ops_converts(path):
    spec, x = tf.TensorSpec([1, 4, 4, 1], name="x"), np.arange(16, dtype="f").reshape(1, 4, 4, 1)
    pool = tf.function(lambda x: tf_roiops.roi_pool(x, [[0, 0, 2, 2]], 1), autograph=False)
    native = pool.get_concrete_function(spec)
    tf_roiops.export_litert(tf.function(lambda x: native(x)), path, input_signature=[spec])
    assert run(path, x=x).item() == 10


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


def test_wrong_options_are_named(path):
    function = tf.function(lambda x: x + 1, input_signature=[tf.TensorSpec([4])])
    with pytest.raises(ValueError, match="quantization must be one of"):
        tf_roiops.export_litert(function, path, quantization="int4")
    with pytest.raises(ValueError, match="needs a representative_dataset"):
        tf_roiops.export_litert(function, path, quantization="int8")


def exported(body, arrays, path, known=True, **options):
    specs = [
        tf.TensorSpec(x.shape if known else [None, *x.shape[1:]], x.dtype, name)
        for name, x in arrays.items()
    ]
    function = tf.function(body, input_signature=specs, autograph=False)
    tf_roiops.export_litert(function, path, **options)
    return run(path, **arrays)


@pytest.mark.parametrize(("quantization", "share"), [("float16", 0.55), ("weights", 0.33)])
def test_weights_shrink_and_stay_close(quantization, share, path):
    layers = keras.layers
    convolutions = [layers.Conv2D(64, 3), layers.DepthwiseConv2D(3), layers.Conv2DTranspose(64, 3)]
    model = keras.Sequential([keras.Input((9, 9, 32)), *convolutions, layers.Dense(256)])
    tf_roiops.export_litert(model, path)
    whole = path.stat().st_size
    errors = tf_roiops.export_litert(model, path, quantization=quantization)
    assert path.stat().st_size < share * whole
    assert 1e-5 < errors["output_0"] < 0.02


@pytest.mark.parametrize("quantization", ["float16", "weights", "int8"])
def test_no_quantization_rounds_a_scale_an_anchor_or_a_predictor(quantization, path):
    rng = np.random.default_rng(0)
    anchors = np.float32(rng.uniform(0, 6000, (300, 1)) * [1, 0, 1, 0] + [0, 0, 3, 3])
    kernel = np.float32(rng.normal(0, 30, (64, 4)))

    def pool(x, hidden):
        boxes = anchors + (hidden @ kernel)[:, :1] * [1, 0, 1, 0]
        return tf_roiops.roi_align(x, boxes, 1, spatial_scale=1 / 3, sampling_ratio=1)

    arrays = {"x": rng.random((1, 1, 2051, 1), "f"), "hidden": rng.random((300, 64), "f")}
    got = exported(pool, arrays, path, quantization=quantization, representative_dataset=[arrays])
    np.testing.assert_allclose(got, pool(**arrays), atol=5e-3)


@pytest.mark.covers
@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("op", ["rotated_iou", "rotated_nms"])
def test_int8_changes_nothing_in_an_op_that_has_only_positions(op, known, path):
    case = cases.small(op)
    arrays = {name: x.numpy() for name, x in harness.tensors_of(case).items()}

    def body(*tensors):
        return harness.function_of(case)(**dict(zip(arrays, tensors, strict=True)))

    got = exported(body, arrays, path, known, representative_dataset=[arrays])
    harness.assert_close(got, case.output)


_LARGE = {
    "warp": (tf_roiops.dense_image_warp, [2, 540, 960, 3], [2, 540, 960, 2]),
    "grid": (tf_roiops.grid_sample, [2, 540, 960, 3], [2, 540, 960, 2]),
    "aggregate": (
        lambda *x: tf_roiops.deform_aggregate(*x, 1),
        *([2, 270, 480, n] for n in (4, 4, 2)),
    ),
    "convolution": (
        lambda *x: tf_roiops.deform_conv2d(*x, padding="SAME"),
        *([2, 270, 480, 1], [2, 270, 480, 18], [3, 3, 1, 1]),
    ),
    "boxes": (lambda *x: tf_roiops.roi_align(*x, 14, sampling_ratio=1), [1, 9, 9, 1], [2000, 4]),
}


@pytest.mark.parametrize("name", _LARGE)
def test_a_file_of_fixed_size_holds_no_table_and_reads_with_flat_indices(name, path):
    body, *shapes = _LARGE[name]
    function = tf.function(body, input_signature=list(map(tf.TensorSpec, shapes)), autograph=False)
    tf_roiops.export_litert(function, path)
    assert path.stat().st_size < 150_000
    loaded = interpreter(path)
    tensors = {x["index"]: x for x in loaded.get_tensor_details()}
    ops = loaded._get_ops_details()
    assert "GATHER_ND" not in {op["op_name"] for op in ops}
    reads = [op["inputs"] for op in ops if op["op_name"] == "GATHER"]
    indices = [tensors[rows] for table, rows in reads if len(tensors[table]["shape"]) > 1]
    assert {(len(x["shape"]), x["dtype"]) for x in indices} == {(1, np.int32)}


@pytest.mark.parametrize("op", ["roi_align", "deform_attention", "deform_conv2d", "grid_sample"])
def test_sums_in_chunks_are_the_references(op, path, monkeypatch):
    monkeypatch.setattr(tf_roiops._tensorflow.twins.chunks, "_CHUNK_ELEMENTS", 1)
    monkeypatch.setattr(tf_roiops._tensorflow.twins.chunks, "_MOST_CHUNKS", 7)
    case = cases.get(op, "small1").off_pixel_centres()
    case = case.replace(sampling_ratio=2, mode="avg") if op == "roi_align" else case
    arrays = {name: x.numpy() for name, x in harness.tensors_of(case).items()}

    def body(*tensors):
        return harness.function_of(case)(**dict(zip(arrays, tensors, strict=True)))

    harness.assert_close(exported(body, arrays, path, example_inputs=arrays), case.output)
    assert [x["op_name"] for x in interpreter(path)._get_ops_details()].count("GATHER") >= 6


def test_a_model_that_keeps_state_is_left_as_it_was(path):
    total = tf.Variable([1.0, 2.0])
    arrays = {"x": np.float32([10, 20])}
    harness.assert_close(exported(lambda x: total.assign_add(x) * 1, arrays, path), [11, 22])
    assert total.numpy().tolist() == [1, 2]


def test_int8_converts_when_only_its_marks_were_maxima(path):
    rng = np.random.default_rng(0)
    arrays = {"x": rng.random((1, 5, 6, 2), "f"), "grid": rng.random((1, 7, 2), "f")}
    sample = functools.partial(tf_roiops.grid_sample, padding_mode="reflection")
    got = exported(lambda *x: sample(*x), arrays, path, representative_dataset=[arrays])
    np.testing.assert_allclose(got, sample(*arrays.values()), atol=0.01)


@pytest.mark.parametrize("activation", ["sigmoid", pytest.param("softmax", marks=pytest.mark.slow)])
def test_int8_compares_scores_with_their_threshold_in_float32(activation, path):
    boxes, logits = (keras.Input((3, n), 1, name=x) for x, n in (("boxes", 4), ("logits", 2)))
    scores = keras.layers.Activation(activation)(logits)[..., :1]
    found = tf_roiops.layers.SelectDetections(3, score_threshold=0.5)(boxes, scores)
    model = keras.Model([boxes, logits], found["indices"])
    apart = np.float32([[[0, 0, 4, 4], [10, 0, 14, 4], [20, 0, 24, 4]]])
    typical = np.float32([[[-4, 0], [1, 0], [4, 0]]])
    tf_roiops.export_litert(model, path, representative_dataset=[[apart, typical]])
    # Two of the scores lie within one step of int8 above the threshold.
    close = np.float32([[[0.002, 0], [0.004, 0], [4, 0]]])
    assert run(path, boxes=apart, logits=close).tolist() == [[2, 1, 0]]


def test_new_axes_convert_with_several_unknown_sizes(path):
    indices = [np.s_[..., None], np.s_[None, :, None], np.s_[None, 1:, ..., None, ::2, None]]
    indices += [np.s_[0, None, :, :, None], np.s_[..., None, -1], np.s_[::-1, None, :-1]]
    function = tf.function(lambda x: [x[index] for index in indices], autograph=False)
    tf_roiops.export_litert(function, path, input_signature=[tf.TensorSpec([None] * 3, name="x")])
    x = np.arange(60, dtype="f").reshape(3, 4, 5)
    outputs = interpreter(path).get_signature_runner()(x=x)
    for number, index in enumerate(indices):
        np.testing.assert_array_equal(outputs[f"output_{number}"], x[index], strict=True)


@pytest.mark.parametrize("shape", [[None, 4], [1, None, 4]])
def test_another_box_format_takes_an_image_without_boxes(shape, path):
    pool = functools.partial(tf_roiops.roi_align, output_size=2, box_format="center_xywh")
    specs = [tf.TensorSpec([1, 8, 8, 3], name="maps"), tf.TensorSpec(shape, name="boxes")]
    function = tf.function(lambda maps, boxes: pool(maps, boxes))
    tf_roiops.export_litert(function, path, input_signature=specs)
    maps = np.random.default_rng(0).random((1, 8, 8, 3), "f")
    for count in 0, 2:
        boxes = np.full([size or count for size in shape], 3, "f")
        harness.assert_close(run(path, maps=maps, boxes=boxes), pool(maps, boxes))
