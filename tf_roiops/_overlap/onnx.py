"""Upright suppression through ONNX's own node. Each function returns None where that cannot do."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._core.onnx.nodes import onnx_node
from tf_roiops._core.sizes import reshape, sizes
from tf_roiops._overlap.twins import suppression as twins
from tf_roiops._overlap.twins.overlaps import UprightBoxes

# Scores are clipped to the first, so that a candidate that is left out can rank below them all.
_LARGEST_SCORE, _LEFT_OUT = 1e38, -3e38
_BETWEEN = (_LEFT_OUT - _LARGEST_SCORE) / 2
# The most boxes to keep. Its square must fit in an int32.
_MOST = 1 << 15


def nms(
    opset: int,
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: list[tf.Tensor],
    score_threshold: list[tf.Tensor],
    max_output_size: int,
    iou_threshold: float,
) -> tf.Tensor | None:
    if classes or scores.shape.rank not in (1, 2):
        return None
    if not _fits(boxes, max_output_size, iou_threshold):
        return None
    is_alone = scores.shape.rank == 1
    boxes, scores = (boxes[None], scores[None]) if is_alone else (boxes, scores)
    boxes, scores, eligible = _with_an_extra_box(boxes, scores, score_threshold)
    ranked = _ranked(scores, eligible)
    survives = _survivors(boxes, ranked[:, None], max_output_size, iou_threshold)[:, 0]
    kept = _best(ranked, survives, max_output_size)
    return kept[0] if is_alone else kept


def select_detections(
    opset: int,
    boxes: tf.Tensor,
    scores: tf.Tensor,
    score_threshold: list[tf.Tensor],
    max_detections: int,
    iou_threshold: float,
    class_agnostic: bool,
    **_: Any,
) -> tf.Tensor | None:
    if scores.shape.rank != 3 or not _fits(boxes, max_detections, iou_threshold):
        return None
    if class_agnostic and boxes.shape.rank == 4:
        return None
    boxes, rows_per_box = twins.boxes_for_classes(boxes, scores)
    boxes, scores, eligible = _with_an_extra_box(boxes, scores, score_threshold)
    images, count, classes = sizes(scores, 3)
    limits = max_detections, iou_threshold
    if class_agnostic:
        eligible *= twins.is_best_class(scores)
    ranked = _ranked(scores, eligible)
    if class_agnostic:
        best = tf.transpose(twins.best_over_classes(ranked), [0, 2, 1])
        survives = eligible * _survivors(boxes, best, *limits)[:, 0, :, None]
    else:
        # The node takes one set of boxes for all classes. So where each class has its own boxes,
        # it counts as an image with one class.
        sets = images * rows_per_box
        by_row = tf.transpose(reshape(boxes, [images, count, rows_per_box, 4]), [0, 2, 1, 3])
        by_class = reshape(tf.transpose(ranked, [0, 2, 1]), [sets, classes // rows_per_box, count])
        survives = _survivors(reshape(by_row, [sets, count, 4]), by_class, *limits)
        survives = tf.transpose(reshape(survives, [images, classes, count]), [0, 2, 1])
    ranked, survives = (reshape(x, [images, count * classes]) for x in (ranked, survives))
    return twins.boxes_and_classes(_best(ranked, survives, max_detections), classes)


def _fits(boxes: tf.Tensor, most: int, iou_threshold: float) -> bool:
    is_upright = boxes.shape.rank is not None and boxes.shape[-1] == 4
    return bool(
        is_upright and boxes.dtype == tf.float32 and 0 < most <= _MOST and iou_threshold < 1
    )


def _with_an_extra_box(
    boxes: tf.Tensor, scores: tf.Tensor, threshold: list[tf.Tensor]
) -> list[tf.Tensor]:
    """It is never eligible, and keeps every later tensor from being empty."""
    tensors = boxes, scores, twins.passes(scores, threshold)
    return [tf.pad(x, [[0, int(axis == 1)] for axis in range(x.shape.rank)]) for x in tensors]


def _ranked(scores: tf.Tensor, eligible: tf.Tensor) -> tf.Tensor:
    clipped = tf.clip_by_value(twins.without_nan(scores), -_LARGEST_SCORE, _LARGEST_SCORE)
    share = tf.cast(eligible, tf.float32)
    return clipped * share + _LEFT_OUT * (1 - share)


def _survivors(boxes: tf.Tensor, ranked: tf.Tensor, most: int, iou_threshold: float) -> tf.Tensor:
    """Takes `[sets, N, 4]` and `[sets, classes, N]`, and gives 1 for each score that is kept."""
    # The node would turn an inverted box round, so it gets an empty one instead.
    left, top, right, bottom, _ = UprightBoxes.read(boxes)
    # Padding tells OpenVINO the rank, which it loses in a reshape to unknown sizes.
    corners = tf.stack(
        [tf.pad(x[..., 0], [[0, 0], [0, 1]]) for x in (top, left, bottom, right)], -1
    )
    ranked = tf.pad(ranked, [[0, 0], [0, 0], [0, 1]], constant_values=_LEFT_OUT)
    # Runtimes differ in whether an IoU that equals the threshold suppresses.
    just_above = max(np.nextafter(np.float32(iou_threshold), np.float32(1)), np.float32(1e-30))
    limits = [np.array([most], "int64"), np.array([just_above]), np.array([_BETWEEN], "float32")]
    inputs = [corners, ranked, *map(tf.constant, limits)]
    places = onnx_node("NonMaxSuppression", inputs, [None, 3], tf.int64)
    ones = tf.ones_like(places[:, 0], tf.int32)
    return tf.scatter_nd(places, ones, tf.shape(ranked, tf.int64))[..., :-1]


def _best(ranked: tf.Tensor, survives: tf.Tensor, most: int) -> tf.Tensor:
    """Returns the places of each row's best survivors, padded with -1.

    OpenVINO's TopK orders equal values as it likes, so ties are settled by keys that all differ.
    """
    padded = tf.pad(_ranked(ranked, survives), [[0, 0], [0, most]], constant_values=_LEFT_OUT)
    count = tf.shape(padded)[1]
    cutoff = tf.math.top_k(padded, most).values[:, -1:]
    is_above, reaches = (tf.cast(x, tf.int32) for x in (padded > cutoff, padded >= cutoff))
    places = tf.math.top_k(is_above * count + reaches * (count - tf.range(count)), most).indices
    # Equal scores now stand in the order of their places, which the sort must keep.
    values, order = tf.math.top_k(tf.gather(padded, places, batch_dims=1), most)
    previous = tf.concat([values[:, :1], values[:, :-1]], 1)
    grade = tf.cumsum(tf.cast(tf.not_equal(values, previous), tf.int32), 1)
    order = -tf.math.top_k(-(grade * most + order), most).values - grade * most
    return (tf.gather(places, order, batch_dims=1) + 1) * tf.cast(values > _BETWEEN, tf.int32) - 1
