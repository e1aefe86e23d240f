"""Upright suppression through LiteRT's own op. Each function returns None where that cannot do."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._overlap.forms import lists
from tf_roiops._overlap.forms import suppression as twins
from tf_roiops._overlap.forms.overlaps import is_usable_upright
from tf_roiops._tensorflow.sizes import sizes
from tf_roiops._tensorflow.stock import columns

# Beyond any usable box.
_ASIDE = (4e18, 0, 5e18, 1)


def nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: list[tf.Tensor],
    score_threshold: list[tf.Tensor],
    max_output_size: int,
    iou_threshold: float,
) -> tf.Tensor | None:
    limits, is_alone = (max_output_size, iou_threshold), scores.shape.rank == 1
    if scores.shape.rank not in (1, 2) or not lists.has_own_operator(boxes, *limits):
        return None
    if is_alone:
        boxes, scores = tf.expand_dims(boxes, 0), tf.expand_dims(scores, 0)
    scores = tf.expand_dims(scores, -1)
    places = _best_first(scores, lists.candidates(scores, score_threshold, False))
    rows, image, _ = lists.boxes_of(places, boxes, scores)
    labels = [tf.gather(tf.reshape(x, [-1]), places) for x in classes]
    images, count, _ = sizes(scores, 3)
    kept = _kept(places - image * count, rows, image, labels, images, *limits)
    return tf.squeeze(kept, 0) if is_alone else kept


def select_detections(boxes: tf.Tensor, scores: tf.Tensor, **options: Any) -> tf.Tensor | None:
    limits, is_agnostic = (
        (options["max_detections"], options["iou_threshold"]),
        options["class_agnostic"],
    )
    if scores.shape.rank != 3 or not lists.has_own_operator(boxes, *limits):
        return lists.select_by_twin(boxes, scores, **options)
    images, count, classes = sizes(scores, 3)
    places = _best_first(scores, lists.candidates(scores, options["score_threshold"], is_agnostic))
    rows, image, label = lists.boxes_of(places, boxes, scores)
    labels = [] if is_agnostic or (classes == 1) is True else [label]
    kept = _kept(places - image * (count * classes), rows, image, labels, images, *limits)
    return twins.boxes_and_classes(kept, classes)


def _falling(keys: tf.Tensor) -> tf.Tensor:
    """Returns the order of the keys. LiteRT leaves equal ones in the order that they had."""
    return tf.math.top_k(keys, tf.size(keys)).indices


def _best_first(scores: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    return tf.gather(places, _falling(tf.gather(tf.reshape(scores, [-1]), places)))


def _kept(
    numbers: tf.Tensor,
    rows: tf.Tensor,
    image: tf.Tensor,
    labels: Sequence[tf.Tensor],
    images: Size,
    most: int,
    iou_threshold: float,
) -> tf.Tensor:
    """Takes candidates best first, and returns `[images, most]` of their `numbers`."""
    keys = [*labels, *([] if (images == 1) is True else [-image])]
    order = tf.range(tf.size(numbers))
    for key in keys:
        order = tf.gather(order, _falling(tf.gather(key, order)))
    # The op takes equal scores in any order, so it gets ranks instead.
    ranks = tf.cast(tf.size(order) - tf.range(tf.size(order)), tf.float32)
    # It would keep an empty box again and again, so each gets a strip of its own, aside from all.
    rows, strips = tf.gather(rows, order), tf.expand_dims(ranks, 1) * [0, 1, 0, 1] + _ASIDE
    rows = tf.where(is_usable_upright(*columns(rows, 4))[:, None], rows, strips)

    def suppress(boxes: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        chosen, count = tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes,
            scores=scores,
            max_output_size=most,
            iou_threshold=lists.just_above(iou_threshold),
            score_threshold=0.0,
            pad_to_max_output_size=True,
        )
        return tf.slice(chosen, [0], [count])

    if not keys:
        kept = suppress(rows, ranks)
    else:
        edges = lists.edges_of_runs([tf.gather(key, order) for key in keys])

        def suppress_run(run: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            start = tf.gather(edges, run)
            own = tf.range(start, tf.gather(edges, run + 1))
            chosen = suppress(tf.gather(rows, own), tf.gather(ranks, own))
            return run + 1, tf.concat([found, chosen + start], 0)

        # A loop cannot carry an empty tensor, so the list starts with an entry to be dropped.
        runs, shapes = tf.size(edges) - 1, (tf.TensorShape([]), tf.TensorShape([None]))
        _, found = tf.while_loop(
            lambda run, _: run < runs, suppress_run, (0, tf.zeros([1], tf.int32)), shapes
        )
        kept = tf.gather(order, found[1:])
        if labels:
            kept = tf.gather(kept, _falling(-kept))
            kept = tf.gather(kept, _falling(-tf.gather(image, kept)))
    return lists.rows_by_image(tf.gather(numbers, kept), tf.gather(image, kept), images, most)
