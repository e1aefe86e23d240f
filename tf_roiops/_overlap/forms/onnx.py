"""Upright suppression through ONNX's own node. Each function returns None where that cannot do.

ONNX Runtime's quantiser rounds what is added, multiplied, padded or selected, to 256 steps of its
range. So no such step may see a huge number that stands for "left out".
"""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._overlap.forms import lists
from tf_roiops._overlap.forms import suppression as twins
from tf_roiops._overlap.forms.overlaps import is_usable_upright
from tf_roiops._tensorflow.onnx.nodes import onnx_node
from tf_roiops._tensorflow.sizes import at_least, reshape_keeping_zeros, sizes


def nms(
    opset: int,
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: list[tf.Tensor],
    score_threshold: list[tf.Tensor],
    max_output_size: int,
    iou_threshold: float,
) -> tf.Tensor | None:
    most, is_alone = max_output_size, scores.shape.rank == 1
    if scores.shape.rank not in (1, 2) or not lists.has_own_operator(boxes, most, iou_threshold):
        return None
    if is_alone:
        boxes, scores, *classes = (tf.expand_dims(x, 0) for x in (boxes, scores, *classes))
    images, _ = sizes(scores, 2)
    by_class = tf.expand_dims(scores, 1)
    members = None
    if classes:  # The node wants a row of scores for each class.
        labels = tf.pad(tf.reshape(classes[0], [-1]), [[0, 1]])
        labels = tf.math.top_k(labels, tf.size(labels)).values
        # OpenVINO gets ONNX's own Unique wrong.
        labels = tf.gather(labels, lists.edges_of_runs([labels])[:-1])
        members = tf.equal(tf.expand_dims(classes[0], 1), tf.reshape(labels, [1, -1, 1]))
    limits = score_threshold, most, iou_threshold
    image, _, box = _survivors(_usable(boxes), by_class, members, *limits)
    if classes:
        image, box = _merged(scores, image, box, most)
    kept = lists.rows_by_image(box, image, images, most)
    return tf.squeeze(kept, 0) if is_alone else kept


def select_detections(
    opset: int, boxes: tf.Tensor, scores: tf.Tensor, **options: Any
) -> tf.Tensor | None:
    most, threshold = options["max_detections"], options["score_threshold"]
    limits = threshold, most, options["iou_threshold"]
    is_agnostic = options["class_agnostic"]
    fits = scores.shape.rank == 3 and lists.has_own_operator(boxes, *limits[1:])
    if not fits or (is_agnostic and boxes.shape.rank == 4):
        return lists.select_by_twin(boxes, scores, **options)
    boxes, rows_per_box = twins.boxes_for_classes(boxes, scores)
    images, count, classes = sizes(scores, 3)
    if is_agnostic:
        image, place = _best_classes(_usable(boxes), scores, *limits)
    else:
        # The node takes one set of boxes for all classes. So where each class has its own boxes,
        # it counts as an image with one class.
        by_class, sets = tf.transpose(scores, [0, 2, 1]), images * rows_per_box
        if boxes.shape.rank == 4:
            boxes = reshape_keeping_zeros(tf.transpose(boxes, [0, 2, 1, 3]), [sets, count, 4])
            by_class = reshape_keeping_zeros(
                by_class, [sets, classes // at_least(rows_per_box, 1), count]
            )
        own_set, label, box = _survivors(_usable(boxes), by_class, None, *limits)
        image = own_set // at_least(rows_per_box, 1)
        place = box * classes + label + (own_set - image * rows_per_box)
        if (classes == 1) is not True:
            image, place = _merged(scores, image, place, most)
    return twins.boxes_and_classes(lists.rows_by_image(place, image, images, most), classes)


def _usable(boxes: tf.Tensor) -> tf.Tensor:
    """The node would turn an inverted box round, so every bad box becomes an empty one.

    ONNX Runtime is several times faster on whole planes, and at gathering than at selecting.
    """
    table = tf.reshape(boxes, [-1, 4])
    usable = tf.cast(is_usable_upright(*tf.unstack(tf.transpose(table), 4)), tf.int32)
    entries = reshape_keeping_zeros(tf.range(1, tf.size(usable) + 1) * usable, sizes(boxes, 3)[:2])
    return tf.gather(tf.concat([tf.zeros([1, 4]), table], 0), entries)


def _best_classes(
    boxes: tf.Tensor, scores: tf.Tensor, threshold: list[tf.Tensor], *limits: Any
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each box competes with its best score. Returns the survivors' images and places."""
    images, count, classes = sizes(scores, 3)
    if not all(scores.shape[2:]):  # A maximum needs a class. Without any, no box is a member.
        scores = tf.pad(scores, [[0, 0], [0, 0], [0, 1 - tf.minimum(classes, 1)]])
    is_nan = tf.math.is_nan(scores)
    if threshold:
        filler, members = threshold[0], tf.fill([1, 1, 1], classes > 0)
    else:
        filler = tf.reduce_min(twins.without_nan(scores), -1, keepdims=True)
        members = tf.expand_dims(~tf.reduce_all(is_nan, -1), 1) & (classes > 0)
    best = tf.expand_dims(twins.best_over_classes(tf.where(is_nan, filler, scores))[..., 0], 1)
    image, _, box = _survivors(boxes, best, members, threshold, *limits)
    table = reshape_keeping_zeros(scores, [images * count, at_least(classes, 1)])
    is_best = tf.cast(twins.is_best_class(tf.gather(table, image * count + box)), tf.int32)
    return image, box * classes + tf.reduce_sum(is_best * tf.range(at_least(classes, 1)), 1)


def _survivors(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    members: tf.Tensor | None,
    threshold: list[tf.Tensor],
    most: int,
    iou_threshold: float,
) -> list[tf.Tensor]:
    """Takes `[sets, N, 4]` and `[sets, classes, N]`, of which only the `members` compete.

    Returns each survivor's set, class and box. Those of one set and class come best first.
    """
    if not threshold:  # The node needs one, to leave out NaN. But a score of -inf must pass.
        is_number = ~tf.math.is_nan(scores)
        members = is_number if members is None else members & is_number
        scores, threshold = tf.maximum(scores, tf.float32.min), [tf.constant(-np.inf)]
    if members is not None:  # Subtracts 0 from a member's score, and infinity from any other.
        scores -= tf.math.reciprocal(tf.cast(members, tf.float32)) - 1
    limits = [np.array([most], "int64"), np.array([lists.just_above(iou_threshold)])]
    inputs = [boxes, scores, *map(tf.constant, limits), tf.reshape(threshold[0], [1])]
    found = tf.cast(onnx_node("NonMaxSuppression", inputs, [None, 3], tf.int64), tf.int32)
    return [tf.gather(found, column, axis=1) for column in range(3)]


def _merged(
    scores: tf.Tensor, image: tf.Tensor, place: tf.Tensor, most: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the best survivors of each image, over all classes, by image and then best first.

    A suppression of empty boxes does the ranking. It takes equal scores in their order, where
    OpenVINO's TopK takes them in any.
    """
    images, *others = sizes(scores)
    per_image: Size = others[0] * others[-1] if len(others) > 1 else others[0]
    count = tf.size(place)
    flat = -tf.math.top_k(-(image * per_image + place), count).values
    owners = tf.reshape(flat // at_least(per_image, 1), [1, 1, -1])
    members = tf.equal(owners, tf.reshape(tf.range(images), [1, -1, 1]))
    values = tf.reshape(tf.gather(tf.reshape(scores, [-1]), flat), [1, 1, -1])
    _, image, entry = _survivors(tf.zeros([1, count, 4]), values, members, [], most, 0.5)
    return image, tf.gather(flat, entry) - image * per_image
