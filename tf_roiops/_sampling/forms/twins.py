"""The four sampling ops in stock ops. Each takes the inputs and attributes of its native op."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._sampling.forms import positions
from tf_roiops._sampling.forms.positions import Coordinate, Rule
from tf_roiops._tensorflow.sizes import at_least, reshape_keeping_zeros, sizes, with_shape
from tf_roiops._tensorflow.twins.selection import is_finite, is_within, nan_unless, select, spoiler
from tf_roiops._tensorflow.twins.table import Corners, table_of


def grid_sample(features: tf.Tensor, grid: tf.Tensor, coordinates: str, **rule: Any) -> tf.Tensor:
    axes = features.shape.rank - 2 if features.shape.rank else grid.shape[-1:].num_elements()
    if axes is None:

        def with_rank(rank: int) -> tf.Tensor:
            # Reshapes rather than asserts the rank. Graph optimisers would take a rank that one
            # branch asserts to hold in the other branch too.
            shape = tf.gather(tf.shape(features), tf.range(rank))
            return grid_sample(tf.reshape(features, shape), grid, coordinates, **rule)

        if rule["mode"] == "bicubic":
            return with_rank(4)
        return tf.cond(tf.rank(features) < 5, lambda: with_rank(4), lambda: with_rank(5))
    images, *sides, channels = sizes(features, axes + 2)
    if grid.shape.rank is None:
        middle = tf.shape(grid)[1:-1]
        count, shape = tf.reduce_prod(middle), tf.concat([[images], middle, [channels]], 0)
    else:
        middle = sizes(grid)[1:-1]
        count, shape = math.prod(middle), [images, *middle, channels]
        grid = with_shape("grid", grid, [images, *middle, axes])
    points = reshape_keeping_zeros(grid, [images * count, axes])
    found = positions.of_grid(sides, points, rule["align_corners"], coordinates)
    pixels = reshape_keeping_zeros(features, [images, math.prod(sides), 1, channels])
    sums = _sum_samples(pixels, 1, count, found, Rule(**rule))
    return tf.reshape(sums, shape) if tf.is_tensor(shape) else reshape_keeping_zeros(sums, shape)


def dense_image_warp(image: tf.Tensor, flow: tf.Tensor) -> tf.Tensor:
    shape = sizes(image, 4)
    found, rule = positions.of_flow(image, flow), Rule(padding_mode="border")
    return reshape_keeping_zeros(_sum_samples(image, 1, shape[1] * shape[2], found, rule), shape)


def deform_aggregate(features: tf.Tensor, **others: Any) -> tf.Tensor:
    found, weights, shape, groups, taps = positions.of_aggregate(features, **others)
    sums = _sum_samples(features, groups, shape[1] * shape[2], found, Rule(), taps, weights)
    return reshape_keeping_zeros(sums, [*shape, sizes(features, 4)[3]])


def deform_attention(values: tf.Tensor, mode: str, **others: Any) -> tf.Tensor:
    images, pixels, heads, depth = sizes(values, 4)
    at = positions.of_attention(values, **others)
    found = []
    for given, sides in (at.x, at.widths), (at.y, at.heights):
        side = tf.gather(sides, at.level)
        origin = 0.5 if mode == "discrete" else -0.5
        found.append(Coordinate(given, tf.cast(side, given.dtype), origin, side))
    areas = at.heights * at.widths
    sums = _sum_samples(
        reshape_keeping_zeros(values, [images, pixels, 1, heads * depth]),
        at_least(heads, 1),
        at.queries,
        found,
        Rule(mode, "border" if mode == "discrete" else "zeros"),
        sizes(at.weights, 2)[1],
        at.weights + nan_unless(at.fits, values.dtype),
        tf.gather(tf.cumsum(areas) - areas, at.level),
    )
    return reshape_keeping_zeros(sums, [images, at.queries, heads * depth])


def _sum_samples(
    maps: tf.Tensor,
    groups: Size,
    queries: Size,
    coordinates: Sequence[Coordinate],
    rule: Rule,
    points: Size = 1,
    weights: tf.Tensor | None = None,
    first_pixel: Size = 0,
) -> tf.Tensor:
    """Returns a row for each image, query and group. The coordinates' last axis holds `points`."""
    images, height, width, _ = sizes(maps, 4)
    table, count = table_of([maps], groups=groups), images * queries * groups

    def as_rows(tensor: tf.Tensor) -> tf.Tensor:
        # LiteRT is slow on a last axis of 1.
        return reshape_keeping_zeros(tensor, [count] if (points == 1) is True else [count, points])

    def from_first_row(offset: tf.Tensor) -> tf.Tensor:
        """Broadcasts over the queries, or a converter would store a first row for each."""
        group = tf.range(groups * points) // at_least(points, 1)
        first_rows = 1 + tf.range(images)[:, None, None] * (height * width * groups) + group
        if tf.is_tensor(first_pixel):
            offset += first_pixel * groups
        if (groups * points == 1) is True:
            return as_rows(reshape_keeping_zeros(offset, [images, queries]) + first_rows[:, 0])
        return as_rows(
            reshape_keeping_zeros(offset, [images, queries, groups * points]) + first_rows
        )

    factor = spoiler(*(x.given for x in coordinates))
    factor = as_rows(factor if weights is None else factor * weights)
    along: list[list[tuple[tf.Tensor, tf.Tensor, Any]]] = []
    stride = groups
    for axis in coordinates:
        finite = is_finite(axis.given)
        position = as_rows(axis._replace(given=select(finite, axis.given)).in_pixels())
        size, found = tf.cast(axis.size, maps.dtype), as_rows(tf.cast(finite, tf.int32))
        taps = []
        for pixel, weight in _taps(position, size, rule):
            offset = tf.cast(pixel, tf.int32) * stride
            offset = offset if along else from_first_row(offset)
            taps.append((offset, found * is_within(pixel, size), weight))
        along.append(taps)
        stride = stride * axis.size
    corners = []
    for corner in itertools.product(*along):
        offsets, inside, shares = zip(*corner, strict=True)
        rows = math.prod(inside, start=sum(offsets[1:], offsets[0]))
        corners.append(Corners(rows, math.prod(shares, start=factor)))
    return table.sum_over(corners, points)


def _taps(position: tf.Tensor, size: tf.Tensor, rule: Rule) -> list[tuple[tf.Tensor, Any]]:
    """Returns the pixels along one axis and their weights, as cc/core/stencil.h does."""
    position = positions.near_map(position, size, rule)
    if rule.mode != "bicubic":
        position = positions.bordered(position, size, rule)
    low = tf.stop_gradient(tf.round(position) if rule.mode == "nearest" else tf.floor(position))
    t = position - low
    if rule.mode == "bilinear":
        return [(low, 1 - t), (low + 1, t)]
    if rule.mode != "bicubic":
        return [(low, 1)]
    near = [(1.25 * d - 2.25) * d * d + 1 for d in (t, 1 - t)]
    far = [-0.75 * d * (1 - d) * (1 - d) for d in (t, 1 - t)]
    shares = far[0], *near, far[1]
    return [
        (positions.bordered(low + (i - 1), size, rule), share) for i, share in enumerate(shares)
    ]
