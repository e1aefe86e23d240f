"""Upright suppression, the search for neighbours, and a detector's final selection."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.support import cases, harness
from tests.support.framework import compiled
from tests.support.xla import needs_xla
from tf_roiops import layers, nms, rotated_iou, rotated_nms, select_detections

pytestmark = pytest.mark.usefixtures("device")

# Each has an IoU of 0.6 with the next, and of 1/3 with the one after.
ROW = np.float32([[x, 0, x + 4, 2] for x in range(4)])
SCORES = np.float32([[0.9, 0], [0.8, 0.5], [0.7, 0.6], [0, 0]])


def found(boxes=ROW, scores=SCORES, most=4, **options):
    results = select_detections(boxes[None], scores[None], most, **options)
    return {name: x[0].numpy().tolist() for name, x in results.items()}


def test_only_a_kept_box_suppresses_and_only_above_the_threshold(either):
    for threshold, kept in (0.5, [0, 2, -1, -1]), (0.6, [0, 1, 2, 3]), (0.3, [0, 3, -1, -1]):
        assert nms(ROW, [4, 3, 2, 1], 4, iou_threshold=threshold).numpy().tolist() == kept


def test_a_box_that_is_empty_inverted_or_nan_is_kept_and_suppresses_nothing(either):
    boxes = np.float32([[np.nan, 0, 4, 2], [4, 2, 0, 0], [1, 1, 1, 1], ROW[0], [0, 0, np.inf, 2]])
    assert nms(boxes, [5, 4, 3, 2, 1], 5, iou_threshold=0).numpy().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("box_format", "boxes"),
    [
        ("yxyx", ROW[:, [1, 0, 3, 2]]),
        ("xywh", ROW * [1, 1, 0, 0] + [0, 0, 4, 2]),
        ("rel_xyxy", ROW / [8, 2, 8, 2]),
    ],
)
def test_any_format_keeps_the_same_boxes_and_comes_back_as_given(box_format, boxes):
    assert nms(boxes, [4, 3, 2, 1], 2, box_format=box_format).numpy().tolist() == [0, 2]
    assert found(boxes, box_format=box_format)["boxes"][:3] == boxes[[0, 2, 2]].tolist()


@pytest.mark.covers
@pytest.mark.parametrize("threshold", [0, 0.05, 0.3, 0.5, 0.8])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("origin", [0, -1e4])
@pytest.mark.parametrize("rotated", [False, True])
def test_boxes_of_all_sizes_meet_every_box_that_they_overlap(rotated, origin, scale, threshold):
    rng = np.random.default_rng(0)
    sides = np.exp(rng.uniform(-1, 6, (150, 1)) + rng.uniform(-1.5, 1.5, (150, 2)))
    objects = np.column_stack([rng.uniform(0, 900, (150, 2)), sides, rng.uniform(-2, 2, 150)])
    boxes = objects[rng.integers(150, size=1500)]
    boxes += rng.normal(0, 0.15, boxes.shape) * np.column_stack(
        [boxes[:, [2, 3, 2, 3]], np.ones(1500)]
    )
    boxes = (boxes + np.array([origin, origin, 0, 0, 0])) * [scale, scale, scale, scale, rotated]
    scores, classes = rng.permutation(1500), rng.integers(2, size=1500)
    rivals = (rotated_iou(boxes, boxes).numpy() > threshold) & (classes == classes[:, None])
    expected, is_dropped = [], np.zeros(1500, bool)
    for box in np.argsort(-scores):
        if not is_dropped[box]:
            expected.append(box)
            is_dropped |= rivals[box]
    options = {"iou_threshold": threshold, "classes": classes}
    if rotated:
        kept = rotated_nms(boxes, scores, 1500, **options).numpy()
    else:
        kept = nms(boxes[:, :4], scores, 1500, box_format="center_xywh", **options).numpy()
    assert kept[kept >= 0].tolist() == expected


@pytest.mark.parametrize("ties", [False, True])
def test_the_last_of_many_candidates_is_reached(ties):
    boxes, scores = np.tile(ROW[:1], (30_000, 1)), np.linspace(1, 0.5, 30_000)
    boxes[-1] += 100
    scores = np.round(scores * 4) if ties else scores
    assert nms(boxes, scores, 3).numpy().tolist() == [0, 29_999, -1]


def test_detections_are_padded_with_zeros_and_minus_one(either):
    assert found() == {
        "boxes": [*ROW[[0, 2, 2]].tolist(), [0] * 4],
        "scores": np.float32([0.9, 0.7, 0.6, 0]).tolist(),
        "classes": [0, 0, 1, -1],
        "indices": [0, 2, 2, -1],
        "count": 3,
    }


def test_without_regard_to_class_a_box_stands_only_for_its_best(either):
    scores = np.float32([[np.nan, 0.4], [0.3, 0.2], [0.5, 0.5], [np.nan, np.nan]])
    results = found(scores=scores, class_agnostic=True, score_threshold=None)
    assert (results["indices"], results["classes"]) == ([2, 0, -1, -1], [0, 1, -1, -1])


def test_nan_in_what_is_not_kept_reaches_no_result(either):
    boxes, scores = ROW.copy(), SCORES.copy()
    boxes[0], scores[0] = np.nan, np.nan
    results = found(boxes, scores)
    assert results["indices"] == [1, 2, -1, -1]
    assert np.isfinite(results["boxes"]).all() and np.isfinite(results["scores"]).all()


@pytest.mark.covers("shape either", "unknown either")
@pytest.mark.parametrize("unknown", [False, True])
@pytest.mark.parametrize("shape", [(0, 4, 2), (2, 0, 3), (2, 4, 0)])
def test_no_images_boxes_or_classes_give_padding(shape, unknown, either):
    def select(boxes, scores):
        return select_detections(boxes, scores, 3, class_agnostic=unknown)

    function = harness.with_unknown_sizes(select) if unknown else select
    results = function(boxes=tf.ones([*shape[:2], 4]), scores=tf.ones(shape))
    np.testing.assert_array_equal(results["boxes"], np.zeros((shape[0], 3, 4), "f"), strict=True)
    np.testing.assert_array_equal(results["classes"], np.full((shape[0], 3), -1, "i"), strict=True)
    assert not results["count"].numpy().any()


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_it_keeps_what_tensorflows_combined_suppression_keeps(seed, per_class):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 100, (3, 400, 7 if per_class else 1, 2))
    boxes = np.float32(np.concatenate([corners, corners + rng.uniform(5, 60, corners.shape)], -1))
    scores = np.float32(rng.permutation(3 * 400 * 7).reshape(3, 400, 7) / 8400) ** 8
    most, iou, least = (100, 0.5, 0.05) if seed % 2 else (900, 0.1 + seed / 4, 0.3)
    with tf.device("CPU:0"):
        expected = tf.image.combined_non_max_suppression(
            boxes, scores, most, most, iou, least, clip_boxes=False
        )
    got = select_detections(boxes, scores, most, iou_threshold=iou, score_threshold=least)
    got["classes"] = tf.maximum(got["classes"], 0)
    for name, wanted in zip(("boxes", "scores", "classes", "count"), expected, strict=True):
        np.testing.assert_array_equal(got[name], wanted, name)


@pytest.mark.parametrize("xla", [False, pytest.param(True, marks=needs_xla)])
def test_gradients_reach_just_the_kept_boxes_and_scores(xla):
    def gradients(boxes, scores):
        with tf.GradientTape() as tape:
            tape.watch([boxes, scores])
            results = select_detections(boxes, scores, 4)
        return tape.gradient([results["boxes"], results["scores"]], [boxes, scores])

    of_boxes, of_scores = (compiled(gradients) if xla else gradients)(
        tf.constant(ROW[None]), tf.constant(SCORES[None])
    )
    np.testing.assert_array_equal(of_boxes[0], np.outer([1, 0, 2, 0], np.ones(4)))
    np.testing.assert_array_equal(of_scores[0], [[1, 0], [0, 0], [1, 1], [0, 0]])


@pytest.mark.parametrize("name", ["small1", "small3", "small4"])
def test_each_detection_has_the_box_of_its_own_class(name):
    case = cases.get("select_detections", name)
    results = select_detections(**case.arrays, **case.options)
    boxes, scores = case.arrays["boxes"], case.arrays["scores"]
    for at in map(tuple, np.argwhere(case.output[..., 0] >= 0)):
        index, label = case.output[at]
        np.testing.assert_array_equal(
            results["boxes"][at], boxes[at[:-1]][index, label % boxes.shape[-2]]
        )
        assert results["scores"][at] == scores[at[:-1]][index, label]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nms(np.ones((4, 5)), [1] * 4, 2), r"boxes must have shape \[..., boxes, 4\]"),
        (lambda: nms(np.ones((4, 5)), [1] * 4, 2, box_format="xywh"), "boxes must have shape"),
        (lambda: nms(ROW, [1] * 3, 2), r"scores.*\[4\].*\[3\]"),
        (lambda: nms(ROW, [1] * 4, 2, box_format="ltrb"), "box_format must be one of"),
        (lambda: found(scores=SCORES[:3]), r"boxes \[1, 4, 4\] and scores \[1, 3, 2\]"),
        (lambda: found(np.ones((4, 3, 4))), r"boxes \[1, 4, 3, 4\] and scores \[1, 4, 2\]"),
        (lambda: found(scores=SCORES[:, 0]), r"boxes \[1, 4, 4\] and scores \[1, 4\]"),
        (lambda: found(np.ones((4, 6))), "4 coordinates, or of 5"),
        (lambda: found(np.ones((4, 5)), box_format="yxyx"), "box_format of rotated boxes"),
        (lambda: found(most=-1), "max_detections must be"),
        (lambda: found(np.float16(ROW)), "boxes is in float16"),
        (lambda: select_detections(keras.Input((4, 4)), SCORES, 1), "layers.SelectDetections"),
        (lambda: layers.SelectDetections(4, iou_threshold=2), "iou_threshold"),
        (lambda: layers.NMS(4, box_format="ltrb"), "box_format"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(harness.MISTAKE, match=message):
        call()


def test_the_layer_knows_its_shapes_and_compiles_in_mixed_precision():
    boxes, logits = keras.Input((None, 4)), keras.Input((None, 2))
    scores = keras.layers.Activation("relu", dtype="mixed_bfloat16")(logits)
    model = keras.Model(
        [boxes, logits], layers.SelectDetections(4, dtype="mixed_bfloat16")(boxes, scores)
    )
    assert (model.output["boxes"].shape, model.output["boxes"].dtype) == ((None, 4, 4), "float32")
    model.compile(jit_compile="auto" if not model.layers[-1].supports_jit else True)
    results = model.predict([ROW[None] + 1000, SCORES[None]], verbose=0)
    assert results["boxes"][0, :, 0].tolist() == [1000, 1002, 1002, 0]


def test_no_size_in_the_gradient_depends_on_data():
    """XLA's GPU compiler fails on such sizes."""

    def gradients(boxes, scores):
        found = select_detections(boxes, scores, 4)
        return tf.gradients([found["boxes"], found["scores"]], [boxes, scores])

    traced = tf.function(gradients, autograph=False)
    graph = traced.get_concrete_function(tf.ones([1, 3, 4]), tf.ones([1, 3, 2])).graph
    assert "Where" not in {node.type for node in graph.get_operations()}
