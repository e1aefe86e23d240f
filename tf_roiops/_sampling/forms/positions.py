"""Where each op's samples lie, in stock ops. The twins and the ONNX forms share this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._core.window import stops
from tf_roiops._tensorflow import stock
from tf_roiops._tensorflow.sizes import at_least, checked, reshape_keeping_zeros, sizes, with_shape
from tf_roiops._tensorflow.twins import PURPOSE, Purpose
from tf_roiops._tensorflow.twins.selection import is_finite, select


class Coordinate(NamedTuple):
    """Along one axis. It lies at `given * scale + origin`, of `size` pixels."""

    given: tf.Tensor
    scale: Any
    origin: Any
    size: Size

    def in_pixels(self) -> tf.Tensor:
        return self.given * self.scale + self.origin


class Rule(NamedTuple):
    mode: str = "bilinear"
    padding_mode: str = "zeros"
    align_corners: bool = False


def near_map(position: tf.Tensor, size: tf.Tensor, rule: Rule) -> tf.Tensor:
    """Brings a position in pixels within reach of integers, and changes none of its samples."""
    if rule.padding_mode == "reflection":
        return select(is_finite(position), position)
    return tf.minimum(tf.maximum(position, -4), size + 3)


def bordered(position: tf.Tensor, size: tf.Tensor, rule: Rule) -> tf.Tensor:
    if rule.padding_mode == "zeros":
        return position
    if rule.padding_mode == "reflection":
        mirror, length = (
            0.5 * rule.align_corners - 0.5,
            tf.maximum(size - int(rule.align_corners), 1),
        )
        distance = tf.where(position < mirror, mirror - position, position - mirror)
        turns = tf.stop_gradient(tf.floor(distance / length))
        rest = distance - turns * length
        position = tf.where(turns - 2 * tf.floor(turns / 2) > 0, length - rest, rest) + mirror
    clamped = tf.stop_gradient(tf.maximum(tf.minimum(position, size - 1), 0))
    if PURPOSE.get() is Purpose.LITERT:
        return clamped
    return tf.where((position > 0) & (position < size - 1), position, clamped)


def _components(vectors: tf.Tensor, count: int) -> list[tf.Tensor]:
    if PURPOSE.get() is Purpose.LITERT:
        # It transposes many times faster than it slices a last axis.
        shape = sizes(vectors)[:-1]
        planes = tf.transpose(tf.reshape(vectors, [-1, count]))
        return [reshape_keeping_zeros(planes[index], shape) for index in range(count)]
    return [vectors[..., index] for index in range(count)]


def _pairs(values: tf.Tensor) -> list[tf.Tensor]:
    """Returns the even and the odd entries of the last axis."""
    *shape, length = sizes(values)
    return _components(reshape_keeping_zeros(values, [*shape, length // 2, 2]), 2)


def _count(size: Size, dtype: tf.DType) -> tf.Tensor:
    return tf.cast(tf.range(size), dtype)


def of_grid(
    sides: Sequence[Size], points: tf.Tensor, align_corners: bool, coordinates: str
) -> list[Coordinate]:
    """Returns x first, as all of these do."""
    found = []
    for given, side in zip(_components(points, len(sides)), reversed(sides), strict=True):
        if coordinates == "pixels":
            found.append(Coordinate(given, 1, 0, side))
        else:
            scale = (tf.cast(side, points.dtype) - int(align_corners)) / 2
            found.append(Coordinate(given + 1, scale, 0.5 * align_corners - 0.5, side))
    return found


def of_flow(image: tf.Tensor, flow: tf.Tensor) -> list[Coordinate]:
    """Each is `[batch, height, width]`."""
    images, height, width, _ = sizes(image, 4)
    flow = with_shape("flow", flow, [images, height, width, 2])
    down, across = _components(flow, 2)
    return [
        Coordinate(across, -1, _count(width, flow.dtype), width),
        Coordinate(down, -1, _count(height, flow.dtype)[:, None], height),
    ]


class Aggregation(NamedTuple):
    """Its tensors are `[batch, height, width, groups * taps]`."""

    coordinates: list[Coordinate]
    weights: tf.Tensor
    shape: list[Size]
    groups: Size
    taps: int


def of_aggregate(
    features: tf.Tensor,
    offsets: tf.Tensor,
    weights: tf.Tensor,
    kernel_size: Sequence[int],
    offset_scale: float,
    remove_center: bool,
    **window: Any,
) -> Aggregation:
    images, *sides, _ = sizes(features, 4)
    pads, outputs = stops(stock, sides, kernel_size, **window)
    taps = [(y, x) for x in range(kernel_size[1]) for y in range(kernel_size[0])]
    if remove_center:
        del taps[len(taps) // 2]
    groups = at_least(sizes(weights, 4)[3] // len(taps), 1)
    weights = with_shape("weights", weights, [images, *outputs, groups * len(taps)])
    offsets = with_shape("offsets", offsets, [images, *outputs, groups * len(taps) * 2])
    found, moves = [], _pairs(offsets)
    for axis in 1, 0:
        dilation = window["dilations"][axis]
        centre = dilation * (kernel_size[axis] - 1) // 2
        shifts = tf.constant([tap[axis] * dilation - centre for tap in taps], offsets.dtype)
        starts = tf.range(outputs[axis]) * window["strides"][axis] + (centre - pads[axis])
        origin = tf.cast(starts, offsets.dtype)[(..., *[None] * (2 - axis))]
        given = moves[1 - axis] + tf.tile(shifts, [groups])
        found.append(Coordinate(given, offset_scale, origin, sides[axis]))
    return Aggregation(found, weights, [images, *outputs], groups, len(taps))


class Attention(NamedTuple):
    """Its tensors are `[batch * queries * heads, points of all levels]`."""

    x: tf.Tensor
    y: tf.Tensor
    weights: tf.Tensor
    # `[levels]`, and zeros unless they add up to the values.
    heights: tf.Tensor
    widths: tf.Tensor
    fits: tf.Tensor
    queries: Size
    # The level of each point.
    level: tf.Tensor


def of_attention(
    values: tf.Tensor,
    locations: tf.Tensor,
    weights: tf.Tensor,
    level_shapes: tf.Tensor,
    points_per_level: Sequence[int],
) -> Attention:
    images, pixels, heads, _ = sizes(values, 4)
    levels = len(points_per_level) or sizes(level_shapes, 2)[0]
    shapes = tf.cast(with_shape("level_shapes", level_shapes, [levels, 2]), tf.int64)
    if points_per_level:
        queries, points = sizes(locations, 5)[1], sum(points_per_level)
        shape = [images, queries, heads, points]
        level = tf.constant([i for i, n in enumerate(points_per_level) for _ in range(n)], tf.int32)
    else:
        _, queries, _, _, each, _ = sizes(locations, 6)
        shape, points = [images, queries, heads, levels, each], levels * each
        level = tf.range(points) // at_least(each, 1)
    rows = images * queries * heads
    pairs = reshape_keeping_zeros(
        with_shape("locations", locations, [*shape, 2]), [rows, points * 2]
    )
    area = tf.reduce_sum(shapes[:, 0] * shapes[:, 1])
    fits = tf.equal(area, tf.cast(pixels, tf.int64)) & (tf.reduce_sum(tf.minimum(shapes, 0)) >= 0)
    message = "level_shapes", shapes, "add up to", area, "pixels, but values has", pixels
    sides = tf.cast(checked(shapes, fits, *message), tf.int32) * tf.cast(fits, tf.int32)
    factors = reshape_keeping_zeros(with_shape("weights", weights, shape), [rows, points])
    x, y = _pairs(pairs)
    return Attention(x, y, factors, sides[:, 0], sides[:, 1], fits, queries, level)
