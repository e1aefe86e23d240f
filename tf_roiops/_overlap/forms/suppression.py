"""Suppression as a loop. Each step keeps one candidate of every image, and drops its rivals."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._overlap.forms.overlaps import RotatedBoxes, UprightBoxes, with_leading_axes
from tf_roiops._tensorflow.sizes import at_least, checked, divide, reshape_keeping_zeros, sizes


class _Candidates(NamedTuple):
    """Each is `[images, candidates]`, best first, with a last candidate that is never kept."""

    # Their places among the scores as given.
    order: tf.Tensor
    scores: tf.Tensor
    # 1 if the candidate may be kept, and otherwise 0.
    eligible: tf.Tensor


def nms(**arguments: Any) -> tf.Tensor:
    return _nms(4, **arguments)


def rotated_nms(**arguments: Any) -> tf.Tensor:
    return _nms(5, **arguments)


def _nms(
    columns: int,
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: list[tf.Tensor],
    score_threshold: list[tf.Tensor],
    max_output_size: int,
    **rule: Any,
) -> tf.Tensor:
    scores = with_leading_axes("scores", tf.stop_gradient(scores), 0, boxes, 1)
    classes = [with_leading_axes("classes", x, 0, boxes, 1) for x in classes]
    leading = tf.shape(scores)[:-1]

    def by_image(values: tf.Tensor) -> tf.Tensor:
        if values.shape.rank in (1, 2):
            return values[None] if values.shape.rank == 1 else values
        return reshape_keeping_zeros(values, [tf.reduce_prod(leading), tf.shape(scores)[-1]])

    rows = tf.stack([by_image(tf.stop_gradient(boxes)[..., i]) for i in range(columns)], -1)
    scores, *groups = map(by_image, [scores, *classes])
    kept = keep_best(rows, scores, passes(scores, score_threshold), groups, max_output_size, **rule)
    return tf.reshape(kept, tf.concat([leading, [max_output_size]], 0))


def keep_best(
    rows: tf.Tensor,
    scores: tf.Tensor,
    eligible: tf.Tensor,
    groups: list[tf.Tensor],
    most: int,
    **rule: Any,
) -> tf.Tensor:
    """Takes `[images, N, columns]` and `[images, N]`. Returns `[images, most]`, padded with -1."""
    candidates = _best_first(scores, eligible)
    rows = tf.stack([at(rows[..., i], candidates.order) for i in range(rows.shape[-1])], -1)
    return _keep(candidates, rows, [at(x, candidates.order) for x in groups], most, **rule)


def select_detections(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    score_threshold: list[tf.Tensor],
    max_detections: int,
    class_agnostic: bool,
    **rule: Any,
) -> tf.Tensor:
    boxes, scores = tf.stop_gradient(boxes), tf.stop_gradient(scores)
    *leading, box_count, class_count = sizes(scores)
    boxes, rows_per_box = boxes_for_classes(boxes, scores)
    columns = sizes(boxes)[-1]
    images = leading[0] if len(leading) == 1 else tf.reduce_prod(tf.shape(scores)[:-2])
    eligible = passes(scores, score_threshold)
    if class_agnostic:
        eligible &= is_best_class(scores)
    scores, eligible = (
        reshape_keeping_zeros(x, [images, box_count * class_count]) for x in (scores, eligible)
    )
    candidates = _best_first(scores, eligible, score_threshold)
    box, label = divide(candidates.order, at_least(class_count, 1))
    row = box * rows_per_box + tf.minimum(label, at_least(rows_per_box - 1, 0))

    def keep(width: int) -> tf.Tensor:
        table = reshape_keeping_zeros(boxes, [images, box_count * rows_per_box, columns])
        rows = tf.stack([at(table[..., i], row) for i in range(width)], -1)
        return _keep(candidates, rows, [] if class_agnostic else [label], max_detections, **rule)

    kept = _with_known_width(columns, keep)
    return reshape_keeping_zeros(
        boxes_and_classes(kept, class_count), [*leading, max_detections, 2]
    )


def boxes_for_classes(boxes: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, Size]:
    """Checks their shape, and also returns how many rows a box has: 1, or one for each class."""
    has_class_axis = boxes.shape.rank > scores.shape.rank
    rows = sizes(boxes)[-2] if has_class_axis else 1
    boxes = with_leading_axes("boxes", boxes, 1 + has_class_axis, scores, 1)
    fits = (rows == 1) | (rows == sizes(scores)[-1])
    return checked(boxes, fits, "boxes must have a box for each class of scores, got", rows), rows


def boxes_and_classes(kept: tf.Tensor, class_count: Size) -> tf.Tensor:
    """Splits each candidate's number into a box and a class. Padding of -1 gives -1 twice."""
    is_real = tf.minimum(kept + 1, 1)
    pairs = [(x + 1) * is_real - 1 for x in divide(kept * is_real, at_least(class_count, 1))]
    return tf.stack(pairs, -1)


def _with_known_width(columns: Size, run: Callable[[int], tf.Tensor]) -> tf.Tensor:
    if not tf.is_tensor(columns):
        return run(columns)
    return tf.cond(tf.equal(columns, 4), lambda: run(4), lambda: run(5))


def passes(scores: tf.Tensor, threshold: list[tf.Tensor]) -> tf.Tensor:
    return scores > threshold[0] if threshold else ~tf.math.is_nan(scores)


def without_nan(scores: tf.Tensor, filler: Any = 0) -> tf.Tensor:
    return tf.where(tf.math.is_nan(scores), tf.cast(filler, scores.dtype), scores)


def best_over_classes(scores: tf.Tensor) -> tf.Tensor:
    """Turns `[..., boxes, classes]` into `[..., boxes, 1]`."""
    if scores.shape.rank != 3:
        return tf.reduce_max(scores, -1, keepdims=True)
    # At rank 3, tf2onnx would turn this maximum into a pooling, which fails without boxes.
    return tf.reduce_max(tf.expand_dims(scores, 2), 3)


def is_best_class(scores: tf.Tensor) -> tf.Tensor:
    """Is true at the first largest number along the last axis."""
    least = tf.reduce_min(without_nan(scores), -1, keepdims=True)
    best = best_over_classes(without_nan(scores, least))
    is_largest = tf.equal(scores, best)
    return is_largest & tf.equal(tf.cumsum(tf.cast(is_largest, tf.int32), scores.shape.rank - 1), 1)


def _padded(values: tf.Tensor) -> tf.Tensor:
    """The extra zero saves every later step from being empty."""
    return tf.pad(values, [[0, 0], [0, 1]])


def at(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    images, count = sizes(values := _padded(values), 2)
    return tf.gather(tf.reshape(values, [-1]), places + count * tf.range(images)[:, None])


def _best_first(
    scores: tf.Tensor, eligible: tf.Tensor, cut_at: list[tf.Tensor] | None = None
) -> _Candidates:
    """With a threshold to `cut_at`, the list ends where no image has a score above it left."""
    known = without_nan(scores)
    order = tf.math.top_k(_padded(known), sizes(known, 2)[1] + 1).indices
    if cut_at:
        counts = tf.pad(tf.reduce_sum(tf.cast(passes(known, cut_at), tf.int32), 1), [[0, 1]])
        order = order[:, : tf.reduce_max(counts) + 1]
    return _Candidates(order, at(known, order), at(tf.cast(eligible, tf.int32), order))


def _keep(
    candidates: _Candidates,
    rows: tf.Tensor,
    groups: list[tf.Tensor],
    most: int,
    iou_threshold: float,
    **angles: Any,
) -> tf.Tensor:
    """Returns `[images, most]` entries of the candidates' order, padded with -1."""
    shapes: Any = (UprightBoxes if rows.shape[-1] == 4 else RotatedBoxes).read(rows)
    order, falling, eligible = candidates
    images, count = sizes(order, 2)
    # Runtimes sort equal scores, and 0.0 and -0.0, each in their own way. So equal scores share a
    # grade, within which the earliest candidate comes first.
    previous = tf.concat([falling[:, :1], falling], 1)[:, :-1]
    grade = count - tf.cumsum(tf.cast(tf.not_equal(falling, previous), tf.int32), 1)
    earliness = tf.reduce_max(order, 1, keepdims=True) + 1 - order
    places = tf.range(most)

    def keep_one(step: tf.Tensor, alive: tf.Tensor, kept: tf.Tensor) -> tuple[tf.Tensor, ...]:
        is_best = alive
        for merit in grade, earliness:
            highest = tf.reduce_max(is_best * merit, 1, keepdims=True)
            is_best *= tf.cast(tf.equal(merit, highest), tf.int32)
        best = tf.reduce_sum(is_best * tf.range(count), 1, keepdims=True)
        best += count * tf.range(images)[:, None]

        def of_best(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.reshape(values, [-1]), best)

        chosen = type(shapes)(*(of_best(column)[..., None] for column in shapes))
        dropped = tf.cast(chosen.iou(shapes, **angles), tf.float32) > iou_threshold
        for labels in groups:
            dropped &= tf.equal(labels, of_best(labels))
        alive = (alive - is_best) * tf.cast(~dropped, tf.int32)
        entry = tf.minimum(highest, 1) * (of_best(order) + 1)
        return step + 1, alive, kept + entry * tf.cast(tf.equal(places, step), tf.int32)

    _, _, kept = tf.while_loop(
        lambda step, alive, _: (step < most) & (tf.reduce_sum(alive) > 0),
        keep_one,
        (0, eligible, tf.fill([images, most], -1)),
        (tf.TensorShape([]), tf.TensorShape([None, None]), tf.TensorShape([None, None])),
        maximum_iterations=most,
    )
    return kept
