"""Overlaps of boxes. For rotated ones, cc/overlap/core/pair.h explains the geometry."""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_roiops._overlap.angles import cosine_and_sine
from tf_roiops._tensorflow.sizes import checked
from tf_roiops._tensorflow.twins.selection import is_finite, nan_unless, select

# The corners in order and the first again, as multiples of half the sides.
_ALONG, _ACROSS = (1, 1, -1, -1, 1), (-1, 1, 1, -1, -1)
# A box is empty if it lies beyond the first, or if it is upright and has a side out of this range.
_FARTHEST, _SHORTEST = 1e18, 1e-18


class RotatedBoxes(NamedTuple):
    """Each has a last axis of 1. A box that is empty or not finite is all zeros."""

    x: tf.Tensor
    y: tf.Tensor
    half_width: tf.Tensor
    half_height: tf.Tensor
    angle: tf.Tensor
    area: tf.Tensor

    @classmethod
    def read(cls, rows: tf.Tensor) -> "RotatedBoxes":
        usable = _are_finite(rows) & (rows[..., 2:3] > 0) & (rows[..., 3:4] > 0)
        # Compares the ratio to the limit with 1, as the limit itself would overflow in float16.
        usable &= tf.maximum(abs(rows[..., :1]), abs(rows[..., 1:2])) * (1 / _FARTHEST) <= 1
        halved = select(usable, rows) * tf.constant([1, 1, 0.5, 0.5, 1], rows.dtype)
        x, y, half_width, half_height, angle = tf.split(halved, 5, -1)
        return cls(x, y, half_width, half_height, angle, 4 * half_width * half_height)

    def iou(self, other: "RotatedBoxes", **angles: Any) -> tf.Tensor:
        return _ratio(self, other, "iou", **angles)


class UprightBoxes(NamedTuple):
    """Each has a last axis of 1. A box that is empty or not finite is all zeros."""

    left: tf.Tensor
    top: tf.Tensor
    right: tf.Tensor
    bottom: tf.Tensor
    area: tf.Tensor

    @classmethod
    def read(cls, rows: tf.Tensor) -> "UprightBoxes":
        usable = is_usable_upright(*tf.split(rows, 4, -1))
        left, top, right, bottom = tf.split(select(usable, rows), 4, -1)
        return cls(left, top, right, bottom, (right - left) * (bottom - top))

    def iou(self, other: "UprightBoxes", **_: Any) -> tf.Tensor:
        width = tf.minimum(self.right, other.right) - tf.maximum(self.left, other.left)
        height = tf.minimum(self.bottom, other.bottom) - tf.maximum(self.top, other.top)
        shared = tf.maximum(width, 0) * tf.maximum(height, 0)
        return tf.squeeze(tf.minimum(shared / _nonzero(self.area + other.area - shared), 1), -1)


def is_usable_upright(
    left: tf.Tensor, top: tf.Tensor, right: tf.Tensor, bottom: tf.Tensor
) -> tf.Tensor:
    """Whether a box is neither empty, inverted, too far away nor NaN."""
    width, height = right - left, bottom - top
    # A maximum may lose a NaN, but the sides' comparisons do not.
    reach = tf.maximum(tf.maximum(abs(left), abs(top)), tf.maximum(width, height))
    return (width > _SHORTEST) & (height > _SHORTEST) & (reach * (1 / _FARTHEST) <= 1)


def _are_finite(rows: tf.Tensor) -> tf.Tensor:
    return tf.reduce_all(is_finite(rows), -1, keepdims=True)


def rotated_iou(
    boxes1: tf.Tensor, boxes2: tf.Tensor, *, pairwise: bool, mode: str, **angles: Any
) -> tf.Tensor:
    boxes2 = with_leading_axes("boxes2", boxes2, 1 + pairwise, boxes1, 1 + pairwise)
    if pairwise:
        boxes1, boxes2 = tf.expand_dims(boxes1, -2), tf.expand_dims(boxes2, -3)
    ratio = _ratio(RotatedBoxes.read(boxes1), RotatedBoxes.read(boxes2), mode, **angles)
    # A bad box's NaN is added afterwards, so that it does not reach its partners' gradients.
    for rows in boxes1, boxes2:
        ratio += tf.reduce_sum(rows * nan_unless(_are_finite(rows), rows.dtype), -1)
    return ratio


def with_leading_axes(
    name: str, tensor: tf.Tensor, trailing: int, like: tf.Tensor, like_trailing: int
) -> tf.Tensor:
    """Refuses what broadcasting would let through."""
    if tensor.shape.is_fully_defined() and like.shape.is_fully_defined():
        return tensor
    actual, wanted = tf.shape(tensor)[: -trailing or None], tf.shape(like)[:-like_trailing]
    fits = tf.reduce_all(tf.equal(actual, wanted))
    return checked(tensor, fits, f"{name} must have leading axes", wanted, "got", actual)


def _ratio(frame: RotatedBoxes, box: RotatedBoxes, mode: str, **angles: Any) -> tf.Tensor:
    frame_cosine, frame_sine = cosine_and_sine(frame.angle, **angles)
    apart_x, apart_y = box.x - frame.x, box.y - frame.y
    x = apart_x * frame_cosine + apart_y * frame_sine
    y = apart_y * frame_cosine - apart_x * frame_sine
    cosine, sine = cosine_and_sine(box.angle - frame.angle, **angles)
    along = box.half_width * tf.constant(_ALONG, x.dtype)
    across = box.half_height * tf.constant(_ACROSS, x.dtype)
    corners = x + (along * cosine - across * sine), y + (along * sine + across * cosine)
    shared = tf.minimum(_clamped_area(*corners, frame), tf.minimum(frame.area, box.area))
    constants = tf.nest.map_structure(tf.stop_gradient, (frame, box, x, y, cosine, sine))
    shared *= tf.cast(_meet(*constants) & (shared > 0), shared.dtype)
    whole = frame.area if mode == "iof" else frame.area + (box.area - shared)
    return tf.squeeze(shared / _nonzero(whole), -1)


def _meet(frame: RotatedBoxes, box: RotatedBoxes, *pose: tf.Tensor) -> tf.Tensor:
    """Whether none of the boxes' four axes has a gap between them."""
    x, y, cosine, sine = pose
    straight, aslant = abs(cosine), abs(sine)

    def along_axes(
        one: RotatedBoxes, other: RotatedBoxes, along: tf.Tensor, across: tf.Tensor
    ) -> tf.Tensor:
        reach_x = one.half_width + other.half_width * straight + other.half_height * aslant
        reach_y = one.half_height + other.half_width * aslant + other.half_height * straight
        return (abs(along) < reach_x) & (abs(across) < reach_y)

    seen_from_box = x * cosine + y * sine, y * cosine - x * sine
    return along_axes(frame, box, x, y) & along_axes(box, frame, *seen_from_box)


def _clamped_area(x: tf.Tensor, y: tf.Tensor, frame: RotatedBoxes) -> tf.Tensor:
    """Returns the integral of x dy around a closed path, once both are clamped to the frame."""
    (from_x, to_x), (from_y, to_y), (y0, y1) = (
        (each[..., :-1], each[..., 1:]) for each in (x, y, _within(y, frame.half_height))
    )
    # Divides by the rise before multiplying by the run, because run / rise could overflow.
    run, rise = to_x - from_x, _nonzero(to_y - from_y)
    x0, x1 = from_x + run * ((y0 - from_y) / rise), to_x + run * ((y1 - to_y) / rise)
    clamped0, clamped1 = _within(x0, frame.half_width), _within(x1, frame.half_width)
    share_inside = (clamped1 - clamped0) / _nonzero(x1 - x0)
    swept = (y1 - y0) * (clamped0 + clamped1 + share_inside * ((x0 - clamped0) + (x1 - clamped1)))
    return tf.reduce_sum(swept, -1, keepdims=True) / 2


def _within(value: tf.Tensor, reach: tf.Tensor) -> tf.Tensor:
    """A tie gives its gradient to the first argument, so this gives half to each."""
    return (
        tf.minimum(tf.maximum(value, -reach), reach) + tf.minimum(reach, tf.maximum(-reach, value))
    ) / 2


def _nonzero(divisor: tf.Tensor) -> tf.Tensor:
    return divisor + tf.cast(tf.equal(divisor, 0), divisor.dtype)
