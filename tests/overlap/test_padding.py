"""Suppression and overlaps take `boxes_per_image` and ragged boxes, as pooling does."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import exported, harness
from tests.support.framework import compiled
from tests.support.xla import needs_xla

_COUNTS = [5, 0, 9]
_OPS = {
    "nms": (functools.partial(tf_roiops.nms, max_output_size=12), 4, ()),
    "rotated_nms": (functools.partial(tf_roiops.rotated_nms, max_output_size=12), 5, ()),
    "select_detections": (
        functools.partial(tf_roiops.select_detections, max_detections=30),
        4,
        (2,),
    ),
}
_MODES = [pytest.param(lambda x: x, id="eager"), harness.with_unknown_sizes]
_MODES.append(pytest.param(compiled, marks=needs_xla))


def _batch(op):
    """The padding has the best scores, and some real boxes have the worst possible."""
    _, columns, classes = _OPS[op]
    rng = np.random.default_rng(0)
    boxes = np.float32(rng.uniform(0, 9, (3, 9, columns)) + [0, 0, 9, 9, 0][:columns])
    scores = rng.standard_normal((3, 9, *classes), "f")
    scores[0, 1], scores[0, 2], scores[0, 5:], boxes[0, 1] = -np.inf, np.nan, 9, boxes[0, 1] + 50
    return boxes, scores


def _picks(result):
    return (
        tf.stack([result["indices"], result["classes"]], -1) if isinstance(result, dict) else result
    )


def _one_by_one(op, threshold):
    function, (boxes, scores) = _OPS[op][0], _batch(op)
    parts = [(boxes[None, i, :n], scores[None, i, :n]) for i, n in enumerate(_COUNTS)]
    return np.concatenate([_picks(function(*x, score_threshold=threshold)) for x in parts])


@pytest.mark.parametrize("wrap", _MODES)
@pytest.mark.parametrize("threshold", [None, -0.5])
@pytest.mark.parametrize("op", _OPS)
def test_padding_is_never_kept(op, threshold, wrap, device):
    def run(boxes, scores, counts):
        return _picks(_OPS[op][0](boxes, scores, score_threshold=threshold, boxes_per_image=counts))

    boxes, scores = map(tf.constant, _batch(op))
    got = wrap(run)(boxes=boxes, scores=scores, counts=tf.constant(_COUNTS))
    np.testing.assert_array_equal(got, _one_by_one(op, threshold))


@pytest.mark.parametrize(
    "layout", ["ragged", "nested", "list", pytest.param("xla", marks=needs_xla)]
)
@pytest.mark.parametrize("op", _OPS)
def test_boxes_may_be_ragged(op, layout, device):
    ragged = [tf.RaggedTensor.from_tensor(x, _COUNTS) for x in _batch(op)]
    if layout == "nested":
        ragged = [tf.ragged.constant(x.to_list()) for x in ragged]
    elif layout == "list":
        ragged = [[part.numpy() for part in x] for x in ragged]
    run = functools.partial(_OPS[op][0], score_threshold=None)
    run = tf.function(run, jit_compile=True, autograph=False) if layout == "xla" else run
    np.testing.assert_array_equal(_picks(run(*ragged)), _one_by_one(op, None))


def test_ragged_scores_get_their_gradients():
    boxes, scores = (tf.RaggedTensor.from_tensor(x, _COUNTS) for x in _batch("select_detections"))
    with tf.GradientTape() as tape:
        tape.watch(scores.values)
        found = tf_roiops.select_detections(boxes, scores, 2, score_threshold=0)
    gradient = tf.convert_to_tensor(tape.gradient(found["scores"], scores.values))
    assert gradient.numpy().sum() == found["count"].numpy().sum() == 4


@pytest.mark.parametrize(
    ("counts", "message"),
    [([1, 2], "one count for each image"), ([1, 2, 10], "from 0 to"), ([1, -1, 2], "from 0 to")],
)
def test_wrong_counts_are_named(counts, message):
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=message):
        tf_roiops.nms(*_batch("nms"), 3, boxes_per_image=counts)


def test_ragged_arguments_that_do_not_match_are_named():
    boxes, scores = _batch("nms")
    ragged = tf.RaggedTensor.from_tensor(boxes, _COUNTS)
    with pytest.raises(ValueError, match="scores must be ragged too"):
        tf_roiops.nms(ragged, scores, 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="as many rows for each image"):
        tf_roiops.nms(ragged, tf.RaggedTensor.from_tensor(scores, _COUNTS[::-1]), 3)
    with pytest.raises(ValueError, match="leave out boxes_per_image"):
        tf_roiops.nms(ragged, scores, 3, boxes_per_image=_COUNTS)


def test_a_layer_with_ragged_boxes_is_not_exported_with_their_padding(tmp_path):
    inputs = [keras.Input((None, 4), ragged=True), keras.Input((None,), ragged=True)]
    model = keras.Model(inputs, tf_roiops.layers.NMS(12)(*inputs))
    given = [tf.RaggedTensor.from_tensor(x, _COUNTS) for x in _batch("nms")]
    np.testing.assert_array_equal(model(given), _one_by_one("nms", None))
    with pytest.raises(ValueError, match="boxes_per_image"):
        model.export(str(tmp_path), verbose=False)


def test_padding_overlaps_nothing_whatever_it_holds(either):
    boxes = np.float32(np.tile([[5, 5, 4, 2, 0.3]], (2, 3, 1)))
    boxes[0, 2] = np.nan
    overlaps = tf_roiops.layers.RotatedIoU()(boxes[1, :1], boxes, boxes_per_image=[2, 1])
    np.testing.assert_allclose(overlaps[:, 0], [[1, 1, 0], [1, 0, 0]], atol=1e-6)
    both = tf_roiops.rotated_iou(boxes, boxes, boxes_per_image=([1, 3], [2, 1]))
    np.testing.assert_allclose(np.sum(both, (1, 2)), [2, 3], atol=1e-5)
    corners = tf_roiops.rotated_box_corners(boxes, boxes_per_image=[2, 1]).numpy()
    assert corners.any((2, 3)).tolist() == [[True, True, False], [True, False, False]]


@pytest.mark.extended
@pytest.mark.parametrize("exporter", ["export_onnx", "export_litert"])
def test_one_stages_padding_is_padding_to_the_next_in_a_file(exporter, tmp_path):
    def detect(boxes, scores):
        found = tf_roiops.select_detections(boxes, scores, 3)
        return tf_roiops.nms(found["boxes"], found["scores"], 3, boxes_per_image=found["count"])

    path = tmp_path / "model"
    getattr(tf_roiops, exporter)(exported.function(detect, [1, None, 4], [1, None, 1]), path)
    got = exported.run(path, a=np.float32([[[0, 0, 4, 4]]]), b=np.float32([[[0.9]]]))
    assert got.tolist() == [[0, -1, -1]]
