"""Converts between rotated boxes and their corners with stock ops, which run anywhere."""

import math

import tensorflow as tf

from tf_roiops._core import arguments, padding, tensors
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.twins import as_position
from tf_roiops._overlap.twins.overlaps import cosine_and_sine

_MOST_POINTS = 32


def rotated_box_corners(
    boxes: TensorLike,
    *,
    boxes_per_image: TensorLike | None = None,
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> tf.Tensor:
    """Returns the four corners of each rotated box. Gradients reach the boxes.

    Args:
        boxes: `[..., 5]` as (cx, cy, w, h, angle).
        boxes_per_image: For `[batch, N, 5]` boxes, how many of each image's are real. The others
            give zeros.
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
        rows = padding.zeroed(rows, boxes_per_image, "boxes")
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
    if count == 1 and given.shape.rank == 3 and given.shape[0] != 1:
        raise ValueError(
            f"points has shape {given.shape}, as a contour from OpenCV does, which would be read "
            "as polygons of one point each. For one polygon, pass points[:, 0]."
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
    with tensors.reading_arguments(None):
        return as_position(tensors.in_one_precision(**{name: value})[name])


def _ranges(
    x: tf.Tensor, y: tf.Tensor, cosine: tf.Tensor, sine: tf.Tensor
) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """Returns the middle and the length of the points' range along a direction, and across it."""
    cosine, sine = cosine[..., None], sine[..., None]
    found = []
    for first, second in (cosine, sine), (-sine, cosine):
        projected = x * first + y * second
        # tf2onnx would turn reduce_max into a pooling, which fails when there are no boxes.
        low, high = tf.reduce_min(projected, -1), -tf.reduce_min(-projected, -1)
        found.append(((low + high) / 2, high - low))
        del projected
    return found


def _best_direction(x: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """One side of the least box lies along an edge of the convex hull, so each edge is tried."""
    count, fixed = x.shape[-1], (tf.stop_gradient(x), tf.stop_gradient(y))

    def at(places: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.one_hot(places, count, dtype=values.dtype) * values, -1)

    ends = _next_on_hull(*fixed)
    cosines, sines = _unit(*(at(ends, each[..., None, :]) - each for each in fixed))
    (_, widths), (_, heights) = _ranges(
        fixed[0][..., None, :], fixed[1][..., None, :], cosines, sines
    )
    start = tf.argmin(widths * heights, -1, tf.int32)
    return _unit(*(at(at(start, ends), each) - at(start, each) for each in (x, y)))


def _next_on_hull(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Returns, for each point, the one that it sees farthest round from the points' mean.

    From a corner of the hull, that is the next corner. From any other point it does no harm.
    """
    inward_x, inward_y = ((tf.reduce_mean(v, -1, keepdims=True) - v)[..., None] for v in (x, y))
    # Each tensor here is P times as large as the points, so few are held at once.
    step = x[..., None, :] - x[..., None]
    along, across = step * inward_x, step * -inward_y
    step = y[..., None, :] - y[..., None]
    along += step * inward_y
    across += step * inward_x
    del step
    # This rises with the angle, from -2 to 2, and is exact for a sliver.
    is_behind, turn = along < 0, abs(along) + abs(across)
    del along
    is_apart = turn > 0
    turn = across / tf.where(is_apart, turn, 1)
    del across
    turn = tf.where(is_behind, 2 * tf.sign(turn) - turn, turn)
    return tf.argmax(tf.where(is_apart, turn, -3), -1, tf.int32)


def _unit(run: tf.Tensor, rise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    run += tf.cast(tf.equal(run * run + rise * rise, 0), run.dtype)  # No edge stands for upright.
    length = tf.sqrt(run * run + rise * rise)
    return run / length, rise / length


def _angle_of(cosine: tf.Tensor, sine: tf.Tensor, clockwise: bool, angle_unit: str) -> tf.Tensor:
    half_turn = math.pi if angle_unit == "radians" else 180.0
    # A line has two directions. This takes the one that points right.
    way = 1 - 2 * tf.cast(cosine < 0, cosine.dtype)
    angle = tf.atan2(way * (sine if clockwise else -sine), way * cosine) / math.pi
    angle = tf.maximum(angle - tf.cast(angle >= 0.5, angle.dtype), -0.5)
    return angle * half_turn
