"""Converts between rotated boxes and their corners with stock ops, which run anywhere."""

import math

from tf_roiops._core import arguments, padding
from tf_roiops._core.reading import Reader
from tf_roiops._core.shapes import shape_of
from tf_roiops._core.stock import Array, TensorLike, stock_for
from tf_roiops._overlap.angles import cosine_and_sine

_MOST_POINTS = 32


def rotated_box_corners(
    boxes: TensorLike,
    *,
    boxes_per_image: TensorLike | None = None,
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> Array:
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
    angles = arguments.angles(clockwise, angle_unit)
    read = Reader(stock_for(boxes, boxes_per_image))
    stock, rows = read.stock, _as_positions(read, "boxes", boxes)
    if not shape_of(rows)[-1:].fits([5]):
        raise ValueError(
            f"boxes must have shape [..., 5], as (cx, cy, w, h, angle), got {rows.shape}."
        )
    with stock.name_scope(name or "rotated_box_corners"):
        rows = padding.zeroed(read, rows, boxes_per_image, "boxes")
        x, y, width, height, angle = (each[..., None] for each in stock.columns(rows, 5))
        cosine, sine = cosine_and_sine(angle, **angles)
        along = width * stock.cast([-0.5, 0.5, 0.5, -0.5], rows.dtype.name)
        across = height * stock.cast([-0.5, -0.5, 0.5, 0.5], rows.dtype.name)
        return stock.stack(
            [x + along * cosine - across * sine, y + along * sine + across * cosine], -1
        )


def enclosing_rotated_box(
    points: TensorLike,
    *,
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> Array:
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
    angles, read = arguments.angles(clockwise, angle_unit), Reader(stock_for(points))
    stock, given = read.stock, _as_positions(read, "points", points)
    count = shape_of(given)[-2] if (shape_of(given).rank or 0) > 1 else None
    if not count or count > _MOST_POINTS or shape_of(given)[-1] not in (2, None):
        raise ValueError(
            f"points must have shape [..., P, 2] with a known P from 1 to {_MOST_POINTS}, got "
            f"{given.shape}. Reshape rows of 8 numbers to [..., 4, 2]."
        )
    if count == 1 and shape_of(given).rank == 3 and shape_of(given)[0] != 1:
        raise ValueError(
            f"points has shape {given.shape}, as a contour from OpenCV does, which would be read "
            "as polygons of one point each. For one polygon, pass points[:, 0]."
        )
    with stock.name_scope(name or "enclosing_rotated_box"):
        x, y = stock.columns(given, 2)
        # Measured from the first point, a small box far from the origin keeps its precision.
        origin_x, origin_y = x[..., 0], y[..., 0]
        x, y = x - x[..., :1], y - y[..., :1]
        cosine, sine = _best_direction(x, y)
        (along, width), (across, height) = _ranges(x, y, cosine, sine)
        centre = (
            origin_x + along * cosine - across * sine,
            origin_y + along * sine + across * cosine,
        )
        is_tall = stock.cast(height > width, x.dtype.name)
        cosine, sine = cosine - is_tall * (cosine + sine), sine + is_tall * (cosine - sine)
        angle = _angle_of(cosine, sine, **angles)
        return stock.stack(
            [*centre, stock.maximum(width, height), stock.minimum(height, width), angle], -1
        )


def _as_positions(read: Reader, name: str, value: TensorLike) -> Array:
    return read.stock.as_position(read.in_one_precision((), **{name: value})[name])


def _ranges(x: Array, y: Array, cosine: Array, sine: Array) -> list[tuple[Array, Array]]:
    """Returns the middle and the length of the points' range along a direction, and across it."""
    cosine, sine = cosine[..., None], sine[..., None]
    stock, found = stock_for(x), []
    for first, second in (cosine, sine), (-sine, cosine):
        projected = x * first + y * second
        # tf2onnx would turn reduce_max into a pooling, which fails when there are no boxes.
        low, high = stock.min(projected, -1), -stock.min(-projected, -1)
        found.append(((low + high) / 2, high - low))
        del projected
    return found


def _best_direction(x: Array, y: Array) -> tuple[Array, Array]:
    """One side of the least box lies along an edge of the convex hull, so each edge is tried."""
    stock = stock_for(x)
    steps, fixed = stock.arange(x.shape[-1]), (stock.stop_gradient(x), stock.stop_gradient(y))

    def at(places: Array, values: Array) -> Array:
        return stock.sum(
            stock.cast(stock.equal(stock.expand_dims(places, -1), steps), values.dtype.name)
            * values,
            -1,
        )

    ends = _next_on_hull(*fixed)
    cosines, sines = _unit(*(at(ends, each[..., None, :]) - each for each in fixed))
    (_, widths), (_, heights) = _ranges(
        fixed[0][..., None, :], fixed[1][..., None, :], cosines, sines
    )
    start = stock.argmin(widths * heights, -1)
    return _unit(*(at(at(start, ends), each) - at(start, each) for each in (x, y)))


def _next_on_hull(x: Array, y: Array) -> Array:
    """Returns, for each point, the one that it sees farthest round from the points' mean.

    From a corner of the hull, that is the next corner. From any other point it does no harm.
    """
    stock, count = stock_for(x), x.shape[-1]
    inward_x, inward_y = ((stock.sum(v, -1, keepdims=True) / count - v)[..., None] for v in (x, y))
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
    turn = across / stock.where(is_apart, turn, 1)
    del across
    turn = stock.where(
        is_behind,
        2 * (stock.cast(turn > 0, x.dtype.name) - stock.cast(turn < 0, x.dtype.name)) - turn,
        turn,
    )
    return stock.argmin(stock.where(is_apart, -turn, 3), -1)


def _unit(run: Array, rise: Array) -> tuple[Array, Array]:
    stock = stock_for(run)
    run += stock.cast(
        stock.equal(run * run + rise * rise, 0), run.dtype.name
    )  # No edge stands for upright.
    length = stock.sqrt(run * run + rise * rise)
    return run / length, rise / length


def _angle_of(cosine: Array, sine: Array, clockwise: bool, angle_unit: str) -> Array:
    stock = stock_for(cosine)
    half_turn = math.pi if angle_unit == "radians" else 180.0
    # A line has two directions. This takes the one that points right.
    way = 1 - 2 * stock.cast(cosine < 0, cosine.dtype.name)
    angle = stock.atan2(way * (sine if clockwise else -sine), way * cosine) / math.pi
    angle = stock.maximum(angle - stock.cast(angle >= 0.5, angle.dtype.name), -0.5)
    return angle * half_turn
