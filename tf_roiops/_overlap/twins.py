"""The overlap ops in stock TensorFlow ops. cc/overlap/core/pair.h explains the geometry."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roiops._core.sizes import checked, reshape, sizes
from tf_roiops._core.twins.selection import is_finite, nan_unless, select

# The corners in order and the first again, as multiples of half the sides.
_ALONG, _ACROSS = (1, 1, -1, -1, 1), (-1, 1, 1, -1, -1)
# A box centred beyond this is empty.
_FARTHEST = 1e18


class _Boxes(NamedTuple):
    """Each has a last axis of 1. A box that is empty or not finite is all zeros."""

    x: tf.Tensor
    y: tf.Tensor
    half_width: tf.Tensor
    half_height: tf.Tensor
    angle: tf.Tensor
    area: tf.Tensor

    @classmethod
    def read(cls, rows: tf.Tensor) -> "_Boxes":
        usable = _are_finite(rows) & (rows[..., 2:3] > 0) & (rows[..., 3:4] > 0)
        # As a share of the limit, which as a constant would not fit a converter's float16.
        usable &= tf.maximum(abs(rows[..., :1]), abs(rows[..., 1:2])) * (1 / _FARTHEST) <= 1
        halved = select(usable, rows) * tf.constant([1, 1, 0.5, 0.5, 1], rows.dtype)
        x, y, half_width, half_height, angle = tf.split(halved, 5, -1)
        return cls(x, y, half_width, half_height, angle, 4 * half_width * half_height)


def _are_finite(rows: tf.Tensor) -> tf.Tensor:
    return tf.reduce_all(is_finite(rows), -1, keepdims=True)


def rotated_iou(
    boxes1: tf.Tensor, boxes2: tf.Tensor, *, pairwise: bool, mode: str, **angles: Any
) -> tf.Tensor:
    boxes2 = _with_leading_axes("boxes2", boxes2, 1 + pairwise, boxes1, 1 + pairwise)
    if pairwise:
        boxes1, boxes2 = tf.expand_dims(boxes1, -2), tf.expand_dims(boxes2, -3)
    ratio = _ratio(_Boxes.read(boxes1), _Boxes.read(boxes2), mode, **angles)
    # Added, so that a box's NaN does not reach its partners' gradients.
    for rows in boxes1, boxes2:
        ratio += tf.reduce_sum(rows * nan_unless(_are_finite(rows), rows.dtype), -1)
    return ratio


def _with_leading_axes(
    name: str, tensor: tf.Tensor, trailing: int, like: tf.Tensor, like_trailing: int
) -> tf.Tensor:
    """Refuses what broadcasting would let through."""
    if tensor.shape.is_fully_defined() and like.shape.is_fully_defined():
        return tensor
    actual, wanted = tf.shape(tensor)[: -trailing or None], tf.shape(like)[:-like_trailing]
    fits = tf.reduce_all(tf.equal(actual, wanted))
    return checked(tensor, fits, f"{name} must have leading axes", wanted, "got", actual)


def _cosine_and_sine(
    angle: tf.Tensor, clockwise: bool, angle_unit: str
) -> tuple[tf.Tensor, tf.Tensor]:
    """Of the turn from the x axis towards the y axis."""
    turn = angle if clockwise else -angle
    if angle_unit == "radians":
        return tf.cos(turn), tf.sin(turn)
    # Whole quarter turns are taken out first, so that 90 degrees is exact.
    quarters = tf.round(tf.stop_gradient(turn) / 90)
    rest = (turn - 90 * quarters) * (math.pi / 180)
    quarters -= 4 * tf.round(quarters / 4)
    straight, aslant = 1 - abs(quarters), quarters * (2 - abs(quarters))
    cosine, sine = tf.cos(rest), tf.sin(rest)
    return cosine * straight - sine * aslant, sine * straight + cosine * aslant


def _ratio(frame: _Boxes, box: _Boxes, mode: str, **angles: Any) -> tf.Tensor:
    frame_cosine, frame_sine = _cosine_and_sine(frame.angle, **angles)
    apart_x, apart_y = box.x - frame.x, box.y - frame.y
    x = apart_x * frame_cosine + apart_y * frame_sine
    y = apart_y * frame_cosine - apart_x * frame_sine
    cosine, sine = _cosine_and_sine(box.angle - frame.angle, **angles)
    along = box.half_width * tf.constant(_ALONG, x.dtype)
    across = box.half_height * tf.constant(_ACROSS, x.dtype)
    corners = x + (along * cosine - across * sine), y + (along * sine + across * cosine)
    shared = tf.minimum(_clamped_area(*corners, frame), tf.minimum(frame.area, box.area))
    constants = tf.nest.map_structure(tf.stop_gradient, (frame, box, x, y, cosine, sine))
    shared *= tf.cast(_meet(*constants) & (shared > 0), shared.dtype)
    whole = frame.area if mode == "iof" else frame.area + (box.area - shared)
    return tf.squeeze(shared / _nonzero(whole), -1)


def _meet(frame: _Boxes, box: _Boxes, *pose: tf.Tensor) -> tf.Tensor:
    """Whether none of the boxes' four axes has a gap between them."""
    x, y, cosine, sine = pose
    straight, aslant = abs(cosine), abs(sine)

    def along_axes(one: _Boxes, other: _Boxes, along: tf.Tensor, across: tf.Tensor) -> tf.Tensor:
        reach_x = one.half_width + other.half_width * straight + other.half_height * aslant
        reach_y = one.half_height + other.half_width * aslant + other.half_height * straight
        return (abs(along) < reach_x) & (abs(across) < reach_y)

    seen_from_box = x * cosine + y * sine, y * cosine - x * sine
    return along_axes(frame, box, x, y) & along_axes(box, frame, *seen_from_box)


def _clamped_area(x: tf.Tensor, y: tf.Tensor, frame: _Boxes) -> tf.Tensor:
    """Returns the integral of x dy around a closed path, once both are clamped to the frame."""
    (from_x, to_x), (from_y, to_y), (y0, y1) = (
        (each[..., :-1], each[..., 1:]) for each in (x, y, _within(y, frame.half_height))
    )
    # The slope itself could overflow.
    run, rise = to_x - from_x, _nonzero(to_y - from_y)
    x0, x1 = from_x + run * ((y0 - from_y) / rise), to_x + run * ((y1 - to_y) / rise)
    held0, held1 = _within(x0, frame.half_width), _within(x1, frame.half_width)
    share_inside = (held1 - held0) / _nonzero(x1 - x0)
    swept = (y1 - y0) * (held0 + held1 + share_inside * ((x0 - held0) + (x1 - held1)))
    return tf.reduce_sum(swept, -1, keepdims=True) / 2


def _within(value: tf.Tensor, reach: tf.Tensor) -> tf.Tensor:
    """A tie gives its gradient to the first argument, so this gives half to each."""
    return (
        tf.minimum(tf.maximum(value, -reach), reach) + tf.minimum(reach, tf.maximum(-reach, value))
    ) / 2


def _nonzero(divisor: tf.Tensor) -> tf.Tensor:
    return divisor + tf.cast(tf.equal(divisor, 0), divisor.dtype)


def rotated_nms(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    classes: list[tf.Tensor],
    score_threshold: list[tf.Tensor],
    *,
    max_output_size: int,
    iou_threshold: float,
    **angles: Any,
) -> tf.Tensor:
    """Each step of a loop keeps one box of every image, and compares it with all the others."""
    scores = _with_leading_axes("scores", tf.stop_gradient(scores), 0, boxes, 1)
    classes = [_with_leading_axes("classes", x, 0, boxes, 1) for x in classes]
    leading = tf.shape(scores)[:-1]
    unknown = tf.math.is_nan(scores)
    eligible = scores > score_threshold[0] if score_threshold else ~unknown
    known = tf.where(unknown, tf.zeros([], scores.dtype), scores)
    order, ranked = _best_first(known)
    rows = _Boxes.read(tf.stack([ranked(tf.stop_gradient(boxes)[..., i]) for i in range(5)], -1))
    classes = [ranked(x) for x in classes]
    images, count = sizes(order, 2)
    # Runtimes sort equal scores, and 0.0 and -0.0, each in their own way. So equal scores share a
    # grade, within which the earliest box comes first.
    falling = ranked(known)
    steps = tf.cast(tf.not_equal(falling[:, 1:], falling[:, :-1]), tf.int32)
    grade, earliness = count - tf.cumsum(tf.pad(steps, [[0, 0], [1, 0]]), 1), count - order
    places = tf.range(max_output_size)

    def keep_one(step: tf.Tensor, alive: tf.Tensor, kept: tf.Tensor) -> tuple[tf.Tensor, ...]:
        is_best = alive
        for merit in grade, earliness:
            highest = tf.reduce_max(is_best * merit, 1, keepdims=True)
            is_best *= tf.cast(tf.equal(merit, highest), tf.int32)
        best = tf.reduce_sum(is_best * tf.range(count), 1, keepdims=True)
        best += count * tf.range(images)[:, None]

        def of_best(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.reshape(values, [-1]), best)

        chosen = _Boxes(*(of_best(column)[..., None] for column in rows))
        overlaps = _ratio(chosen, rows, "iou", **angles)
        dropped = tf.cast(overlaps, tf.float32) > iou_threshold
        for labels in classes:
            dropped &= tf.equal(labels, of_best(labels))
        alive = (alive - is_best) * tf.cast(~dropped, tf.int32)
        entry = tf.minimum(highest, 1) * (of_best(order) + 1)
        return step + 1, alive, kept + entry * tf.cast(tf.equal(places, step), tf.int32)

    _, _, kept = tf.while_loop(
        lambda step, alive, _: (step < max_output_size) & (tf.reduce_sum(alive) > 0),
        keep_one,
        (0, ranked(tf.cast(eligible, tf.int32)), tf.fill([images, max_output_size], -1)),
        (tf.TensorShape([]), tf.TensorShape([None, None]), tf.TensorShape([None, None])),
        maximum_iterations=max_output_size,
    )
    return tf.reshape(kept, tf.concat([leading, [max_output_size]], 0))


def _best_first(scores: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """Returns `[images, boxes + 1]` indices, and a function that puts values in their order.

    The last box is made of zeros, and saves every later step from being empty.
    """
    shape = [tf.reduce_prod(tf.shape(scores)[:-1]), tf.shape(scores)[-1]]

    def padded(values: tf.Tensor) -> tf.Tensor:
        if values.shape.rank != 2:
            values = values[None] if values.shape.rank == 1 else reshape(values, shape)
        return tf.pad(values, [[0, 0], [0, 1]])

    images, count = sizes(scores := padded(scores), 2)
    order = tf.math.top_k(scores, count).indices
    flat = order + count * tf.range(images)[:, None]
    return order, lambda values: tf.gather(tf.reshape(padded(values), [-1]), flat)
