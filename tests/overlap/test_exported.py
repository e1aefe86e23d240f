"""Suppression in ONNX and LiteRT files gives the native picks, for any number of candidates."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import exported
from tests.support.exported import function

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]


def in_a_row(count):
    return np.float32([[9 * i, 0, 9 * i + 8, 8] for i in range(count)])


def crowded(rng, shape, share, form):
    """Boxes on a grid of whole numbers, so that scores and overlaps tie, and some boxes are bad."""
    starts = rng.integers(0, 12, (*shape[: 3 if form == "each_class" else 2], 2))
    sides = rng.integers(-1, 7, starts.shape)
    parts = (
        [starts, sides, rng.random((*shape[:2], 1))]
        if form == "rotated"
        else [starts, starts + sides]
    )
    boxes = np.float32(np.concatenate(parts, -1))
    scores = np.float32(rng.integers(-2, 9, shape) / 8 * (rng.random(shape) < share))
    if scores.size > 20 and share:
        scores.flat[rng.integers(0, scores.size, 4)] = np.nan, np.inf, -np.inf, -0.0
        boxes.flat[rng.integers(0, boxes.size, 2)] = np.nan, np.inf
    return boxes, scores


# Images, boxes and classes, and the share of the scores that are not 0.
_SCENES = [((2, 300, 5), 1), ((3, 30, 4), 0.05), ((1, 20, 2), 0), ((2, 0, 3), 1), ((2, 40, 3), 0.5)]
_SCENES += [((2, 5, 0), 1), ((1, 1, 1), 1), ((0, 4, 2), 1)]


def _picks(form, threshold):
    def pick(boxes, scores):
        if form.startswith("nms"):
            labels = (
                tf.range(tf.shape(boxes)[1]) * 7 % 3 - 1 + tf.zeros(tf.shape(boxes)[:2], tf.int32)
            )
            options = {"classes": labels if form == "nms_classes" else None}
            return tf_roiops.nms(boxes, scores[..., 0], 9, score_threshold=threshold, **options)
        options = {"score_threshold": threshold, "class_agnostic": form == "agnostic"}
        found = tf_roiops.select_detections(boxes, scores, 9, **options)
        return tf.stack([found["indices"], found["classes"]], -1)

    rank, columns = 3 if form == "each_class" else 2, 5 if form == "rotated" else 4
    return function(pick, [*[None] * rank, columns], [None] * 3)


@pytest.mark.covers("exporter form", "exporter threshold")
@pytest.mark.parametrize("threshold", [0.25, None])
@pytest.mark.parametrize(
    "form", ["plain", "agnostic", "each_class", "rotated", "nms", "nms_classes"]
)
@pytest.mark.parametrize("exporter", ["export_onnx", "export_litert"])
def test_one_file_serves_many_few_and_no_candidates(exporter, form, threshold, tmp_path):
    model, rng, path = _picks(form, threshold), np.random.default_rng(0), tmp_path / "model"
    getattr(tf_roiops, exporter)(model, path, check=False)
    serve = exported.runner(path)
    for shape, share in _SCENES:
        if shape[2] or not form.startswith("nms"):
            boxes, scores = crowded(rng, shape, share, form)
            (got,) = serve(a=boxes, b=scores).values()
            np.testing.assert_array_equal(got, model(boxes, scores), str(shape), strict=True)


@pytest.mark.parametrize("exporter", ["export_onnx", "export_litert"])
def test_thousands_of_boxes_are_kept(exporter, tmp_path):
    def keep(boxes, scores):
        labels = tf.range(tf.size(scores)) % 3
        return tf.stack([tf_roiops.nms(boxes, scores, 5000, classes=x) for x in (None, labels)])

    getattr(tf_roiops, exporter)(function(keep, [None, 4], [None]), tmp_path / "model")
    got = exported.run(tmp_path / "model", a=in_a_row(4000), b=np.repeat(np.float32([2, 1]), 2000))
    assert got.tolist() == [[*range(4000), *[-1] * 1000]] * 2


@pytest.mark.covers
@pytest.mark.parametrize("form", ["plain", "agnostic", "nms_classes"])
@pytest.mark.parametrize("threshold", [0.05, None])
def test_onnx_runtimes_quantiser_keeps_the_ranking(form, threshold, tmp_path):
    from onnxruntime import quantization

    def detect(boxes, logits):
        return _picks(form, threshold).python_function(boxes, tf.sigmoid(2 * logits))

    logits = np.float32([[-1, -4], [-0.5, -4], [-0.7, 0], [0.3, -4], [1, -4], [0.6, -4]])
    feeds, model = (
        {"a": in_a_row(6)[None], "b": logits[None]},
        function(detect, [1, 6, 4], [1, 6, 2]),
    )
    tf_roiops.export_onnx(model, tmp_path / "model")
    for kind in quantization.QuantFormat:
        items = iter([feeds])

        class Reader(quantization.CalibrationDataReader):
            def get_next(self, items=items):
                return next(items, None)

        quantization.quantize_static(tmp_path / "model", tmp_path / "int8", Reader(), kind)
        got = exported.run(tmp_path / "int8", **feeds)
        np.testing.assert_array_equal(got[:, :6], model(*feeds.values())[:, :6], str(kind))
