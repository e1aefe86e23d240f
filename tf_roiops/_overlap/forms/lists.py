"""Candidates as one flat list for the whole batch, and the way back to a row for each image."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._overlap.forms import suppression as twins
from tf_roiops._tensorflow.sizes import at_least, reshape_keeping_zeros, sizes


def has_own_operator(boxes: tf.Tensor, most: int, iou_threshold: float) -> bool:
    """Whether a runtime's suppression can give the native op's result."""
    is_upright = boxes.shape.rank is not None and boxes.shape[-1] == 4
    return bool(is_upright and boxes.dtype == tf.float32 and most > 0 and iou_threshold < 1)


def just_above(iou_threshold: float) -> np.float32:
    """Runtimes differ in whether an IoU that equals the threshold suppresses."""
    return max(np.nextafter(np.float32(iou_threshold), np.float32(1)), np.float32(1e-30))


def places_where(condition: tf.Tensor) -> tf.Tensor:
    """Returns the flat places of what is true, or is not 0."""
    return tf.reshape(tf.cast(tf.where(tf.reshape(condition, [-1])), tf.int32), [-1])


def edges_of_runs(keys: Sequence[tf.Tensor]) -> tf.Tensor:
    """Returns where each run of equal keys starts, and where the last one ends."""
    changes = functools.reduce(tf.logical_or, (tf.not_equal(x[1:], x[:-1]) for x in keys))
    return tf.concat([[0], places_where(changes) + 1, [tf.size(keys[0])]], 0)


def candidates(scores: tf.Tensor, threshold: list[tf.Tensor], best_only: bool) -> tf.Tensor:
    """Takes `[images, boxes, classes]`. Returns the flat places of the scores that pass, rising."""
    images, count, classes = sizes(scores, 3)
    table = reshape_keeping_zeros(scores, [images * count, classes])
    if not threshold or (classes == 1) is True:
        return places_where(_is_eligible(table, threshold, best_only))
    # Runtimes add far faster than they compare, so boxes without a candidate are dropped first. A
    # sum also keeps a NaN, where a maximum might lose the score before it.
    excess = tf.nn.relu(table - threshold[0])
    rows = places_where(tf.reduce_sum(excess, 1))
    if best_only:
        places = places_where(_is_eligible(tf.gather(table, rows), threshold, best_only))
    else:
        places = places_where(tf.gather(excess, rows))
    row = places // at_least(classes, 1)
    places += (tf.gather(rows, row) - row) * classes
    # An excess of NaN is not 0 either.
    return tf.gather(
        places, places_where(tf.gather(tf.reshape(scores, [-1]), places) > threshold[0])
    )


def _is_eligible(table: tf.Tensor, threshold: list[tf.Tensor], best_only: bool) -> tf.Tensor:
    passes = twins.passes(table, threshold)
    return passes & twins.is_best_class(table) if best_only else passes


def rows_by_image(values: tf.Tensor, image: tf.Tensor, images: Size, most: Any = None) -> tf.Tensor:
    """Returns each image's first `most` values, or else all, padded with -1. `image` must rise."""
    # The extra entry belongs to no image, and keeps the sums from being empty.
    owners = tf.expand_dims(tf.concat([image, [images]], 0), 0)
    edges = tf.reduce_sum(tf.cast(owners < tf.expand_dims(tf.range(images + 1), 1), tf.int32), 1)
    starts, ends = tf.expand_dims(edges[:-1], 1), tf.expand_dims(edges[1:], 1)
    if most is None:
        most = tf.reduce_max(tf.concat([edges[1:] - edges[:-1], [1]], 0))
    places = starts + tf.expand_dims(tf.range(most), 0)
    entries = (places + 1) * tf.cast(places < ends, tf.int32)
    padded = tf.gather(tf.concat([[-1], values], 0), tf.reshape(entries, [-1]))
    return reshape_keeping_zeros(padded, [images, most])


def boxes_of(
    places: tf.Tensor, boxes: tf.Tensor, scores: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the box, the image and the class of each flat place among `scores`."""
    boxes, rows_per_box = twins.boxes_for_classes(boxes, scores)
    _, count, classes = sizes(scores, 3)
    box = places // at_least(classes, 1)
    label = places - box * classes
    row = box * rows_per_box + tf.minimum(label, at_least(rows_per_box - 1, 0))
    table = tf.reshape(boxes, [-1, boxes.shape[-1]])
    return tf.gather(table, row), box // at_least(count, 1), label


def select_by_twin(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    score_threshold: list[tf.Tensor],
    max_detections: int,
    class_agnostic: bool,
    **rule: Any,
) -> tf.Tensor | None:
    """`select_detections` where the runtime has no operator, as for rotated boxes."""
    if scores.shape.rank != 3 or boxes.shape[-1] is None or not max_detections:
        return None
    images, count, classes = sizes(scores, 3)
    places = candidates(scores, score_threshold, class_agnostic)
    rows, image, label = boxes_of(places, boxes, scores)
    entries = rows_by_image(tf.range(tf.size(places)), image, images) + 1

    def by_image(values: tf.Tensor) -> tf.Tensor:
        """Padding reads zeros."""
        return tf.gather(tf.pad(values, [[1, 0], *[[0, 0]] * (values.shape.rank - 1)]), entries)

    kept = twins.keep_best(
        by_image(rows),
        by_image(tf.gather(tf.reshape(scores, [-1]), places)),
        entries > 0,
        [] if class_agnostic else [by_image(label)],
        max_detections,
        **rule,
    )
    in_image = by_image(places - image * (count * classes) + 1)
    found = twins.at(in_image, tf.maximum(kept, 0)) * tf.minimum(kept + 1, 1) - 1
    return twins.boxes_and_classes(found, classes)
