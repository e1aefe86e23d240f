"""Converts between rotated boxes and their corners with stock ops, which run anywhere."""

import itertools
import math

import tensorflow as tf

from tf_roiops._core import arguments, tensors
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.twins import as_position
from tf_roiops._overlap.call import in_one_precision
from tf_roiops._overlap.twins.overlaps import cosine_and_sine

_MOST_POINTS = 32


def rotated_box_corners(
    boxes: TensorLike,
    *,
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> tf.Tensor:
    """Returns the four corners of each rotated box. Gradients reach the boxes.

    Args:
        boxes: `[..., 5]` as (cx, cy, w, h, angle).
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        name: A name for the ops.

    Returns:
        `[..., 4, 2]` as (x, y): the corners that at angle 0 are top left, top right, bottom right
        and bottom left.

    Examples:
        >>> rotated_box_corners([5, 5, 4, 2, 90], angle_unit="degrees").numpy().tolist()
        [[4.0, 7.0], [4.0, 3.0], [6.0, 3.0], [6.0, 7.0]]
    """
    angles, rows = arguments.angles(clockwise, angle_unit), _read("boxes", boxes)
    if not rows.shape[-1:].is_compatible_with([5]):
        raise ValueError(
            f"boxes must have shape [..., 5], as (cx, cy, w, h, angle), got {rows.shape}."
        )
    with tf.name_scope(name or "rotated_box_corners"):
        x, y, width, height, angle = (each[..., None] for each in tensors.columns(rows, 5))
        cosine, sine = cosine_and_sine(angle, **angles)
        along, across = width * [-0.5, 0.5, 0.5, -0.5], height * [-0.5, -0.5, 0.5, 0.5]
        return tf.stack(
            [x + along * cosine - across * sine, y + along * sine + across * cosine], -1
        )


def enclosing_rotated_box(
    points: TensorLike,
    *,
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> tf.Tensor:
    """Returns the rotated box of least area around each set of points, such as a quadrilateral.

    Up to the choice of which side is the width, it is the box of OpenCV's `minAreaRect`.

    Args:
        points: `[..., P, 2]` as (x, y), in any order. P is from 1 to 32, and known when tracing.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        name: A name for the ops.

    Returns:
        `[..., 5]` as (cx, cy, w, h, angle), with w >= h and an angle from -90 degrees up to, but
        not including, 90.

    Examples:
        >>> corners = [[4, 7], [6, 3], [4, 3], [6, 7]]
        >>> enclosing_rotated_box(corners, angle_unit="degrees").numpy().tolist()
        [5.0, 5.0, 4.0, 2.0, -90.0]
    """
    angles, given = arguments.angles(clockwise, angle_unit), _read("points", points)
    count = given.shape[-2] if (given.shape.rank or 0) > 1 else None
    if not count or count > _MOST_POINTS or given.shape[-1] not in (2, None):
        raise ValueError(
            f"points must have shape [..., P, 2] with a known P from 1 to {_MOST_POINTS}, got "
            f"{given.shape}. Reshape rows of 8 numbers to [..., 4, 2]."
        )
    with tf.name_scope(name or "enclosing_rotated_box"):
        x, y = tensors.columns(given, 2)
        # Measured from the first point, a small box far from the origin keeps its precision.
        origin_x, origin_y = x[..., 0], y[..., 0]
        x, y = x - x[..., :1], y - y[..., :1]
        cosine, sine = _best_direction(x, y)
        (along, width), (across, height) = _ranges(x, y, cosine, sine)
        centre = (
            origin_x + along * cosine - across * sine,
            origin_y + along * sine + across * cosine,
        )
        is_tall = tf.cast(height > width, x.dtype)
        cosine, sine = cosine - is_tall * (cosine + sine), sine + is_tall * (cosine - sine)
        angle = _angle_of(cosine, sine, **angles)
        return tf.stack([*centre, tf.maximum(width, height), tf.minimum(height, width), angle], -1)


def _read(name: str, value: TensorLike) -> tf.Tensor:
    try:
        return as_position(in_one_precision(**{name: value})[name])
    except tensors.SymbolicError as error:
        raise TypeError(f"{error} Call it inside a layer of your own.") from None


def _ranges(
    x: tf.Tensor, y: tf.Tensor, cosine: tf.Tensor, sine: tf.Tensor
) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """Returns the middle and the length of the points' range along a direction, and across it."""
    cosine, sine = cosine[..., None], sine[..., None]
    projections = x * cosine + y * sine, y * cosine - x * sine
    # tf2onnx would turn reduce_max into a pooling, which fails when there are no boxes.
    ends = ((tf.reduce_min(each, -1), -tf.reduce_min(-each, -1)) for each in projections)
    return [((low + high) / 2, high - low) for low, high in ends]


def _best_direction(x: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """One side of the least box passes through two of the points, so every pair is tried."""
    pairs = list(itertools.combinations(range(x.shape[-1]), 2)) or [(0, 0)]
    starts, ends = (list(side) for side in zip(*pairs, strict=True))
    run, rise = (
        tf.gather(each, ends, axis=-1) - tf.gather(each, starts, axis=-1) for each in (x, y)
    )
    run += tf.cast(
        tf.equal(run * run + rise * rise, 0), run.dtype
    )  # Equal points stand for upright.
    length = tf.sqrt(run * run + rise * rise)
    cosines, sines = run / length, rise / length
    (_, widths), (_, heights) = _ranges(x[..., None, :], y[..., None, :], cosines, sines)
    is_best = tf.one_hot(tf.argmin(widths * heights, -1, tf.int32), len(pairs), dtype=x.dtype)
    return tf.reduce_sum(cosines * is_best, -1), tf.reduce_sum(sines * is_best, -1)


def _angle_of(cosine: tf.Tensor, sine: tf.Tensor, clockwise: bool, angle_unit: str) -> tf.Tensor:
    half_turn = math.pi if angle_unit == "radians" else 180.0
    # A line has two directions. This takes the one that points right.
    way = 1 - 2 * tf.cast(cosine < 0, cosine.dtype)
    angle = tf.atan2(way * (sine if clockwise else -sine), abs(cosine)) / math.pi
    angle = tf.maximum(angle - tf.cast(angle >= 0.5, angle.dtype), -0.5)
    return angle * half_turn
