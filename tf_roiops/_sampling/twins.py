"""The four sampling ops in stock ops. Each takes the inputs and attributes of its native op."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roiops._core.sizes import Size, at_least, divide, reshape, sizes, with_shape
from tf_roiops._core.twins.selection import is_finite, nan_unless, select, spoiler
from tf_roiops._core.twins.table import Corners, Table
from tf_roiops._sampling import positions
from tf_roiops._sampling.positions import Coordinate


class _Rule(NamedTuple):
    mode: str = "bilinear"
    padding_mode: str = "zeros"
    align_corners: bool = False


def grid_sample(features: tf.Tensor, grid: tf.Tensor, coordinates: str, **rule: Any) -> tf.Tensor:
    axes = features.shape.rank - 2 if features.shape.rank else grid.shape[-1:].num_elements() or 2
    images, *sides, channels = sizes(features, axes + 2)
    if grid.shape.rank is None:
        middle = tf.shape(grid)[1:-1]
        count, shape = tf.reduce_prod(middle), tf.concat([[images], middle, [channels]], 0)
    else:
        middle = sizes(grid, grid.shape.rank)[1:-1]
        count, shape = math.prod(middle), [images, *middle, channels]
        grid = with_shape("grid", grid, [images, *middle, axes])
    points = reshape(grid, [images * count, 1, axes])
    found = positions.of_grid(sides, points, rule["align_corners"], coordinates)
    pixels = reshape(features, [images, math.prod(sides), 1, channels])
    sums = _sum_samples(pixels, 1, count, found, _Rule(**rule))
    return tf.reshape(sums, shape) if tf.is_tensor(shape) else reshape(sums, shape)


def dense_image_warp(image: tf.Tensor, flow: tf.Tensor) -> tf.Tensor:
    shape = sizes(image, 4)
    found, rule = positions.of_flow(image, flow), _Rule(padding_mode="border")
    return reshape(_sum_samples(image, 1, shape[1] * shape[2], found, rule), shape)


def deform_aggregate(features: tf.Tensor, **others: Any) -> tf.Tensor:
    found, weights, sites, groups, taps = positions.of_aggregate(features, **others)
    sums = _sum_samples(features, groups, sites[1] * sites[2], found, _Rule(), taps, weights)
    return reshape(sums, [*sites, sizes(features, 4)[3]])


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
        reshape(values, [images, pixels, 1, heads * depth]),
        at_least(heads, 1),
        at.queries,
        found,
        _Rule(mode, "border" if mode == "discrete" else "zeros"),
        sizes(at.weights, 2)[1],
        at.weights + nan_unless(at.fits, values.dtype),
        tf.gather(tf.cumsum(areas) - areas, at.level),
    )
    return reshape(sums, [images, at.queries, heads * depth])


def _sum_samples(
    maps: tf.Tensor,
    groups: Size,
    sites: Size,
    coordinates: Sequence[Coordinate],
    rule: _Rule,
    points: Size = 1,
    weights: tf.Tensor | None = None,
    first_pixel: Size = 0,
) -> tf.Tensor:
    """Returns a row for each image, site and group. The coordinates' last axis holds `points`."""
    images, height, width, _ = sizes(maps, 4)
    table, count = Table([maps], groups=groups), images * sites * groups

    def as_rows(tensor: tf.Tensor) -> tf.Tensor:
        return reshape(tensor, [count, points])

    site, group = divide(tf.range(count)[:, None], groups)
    first_row = 1 + (site // at_least(sites, 1) * (height * width) + first_pixel) * groups + group
    factor = spoiler(*(x.given for x in coordinates))
    factor = as_rows(factor if weights is None else factor * weights)
    along, stride = [], groups
    for axis in coordinates:
        finite = is_finite(axis.given)
        position = as_rows(axis._replace(given=select(finite, axis.given)).in_pixels())
        finite = as_rows(finite)
        size = tf.cast(axis.size, maps.dtype)
        along.append(
            [
                (tf.cast(pixel, tf.int32) * stride, finite & (pixel >= 0) & (pixel < size), weight)
                for pixel, weight in _taps(position, size, rule)
            ]
        )
        stride = stride * axis.size
    total = None
    for corner in itertools.product(*along):
        offsets, inside, shares = zip(*corner, strict=True)
        rows = tf.where(functools.reduce(operator.and_, inside), sum(offsets, first_row), 0)
        # Without the dependency, TensorFlow may gather every corner before it adds any.
        with tf.control_dependencies([] if total is None else [total]):
            terms = table.weigh(Corners(rows, math.prod(shares, start=factor)))
        term = terms if (points == 1) is True else tf.reduce_sum(terms, 1)
        total = term if total is None else total + term
    return total


def _taps(position: tf.Tensor, size: tf.Tensor, rule: _Rule) -> list[tuple[tf.Tensor, Any]]:
    """Returns the pixels along one axis and their weights, as cc/sampling/core/stencil.h does."""
    if rule.padding_mode == "reflection":
        position = select(is_finite(position), position)
    else:  # All taps are then off the map, or on its edge.
        position = tf.minimum(tf.maximum(position, -4), size + 3)
    if rule.mode != "bicubic":
        position = _bordered(position, size, rule)
    low = tf.stop_gradient(tf.round(position) if rule.mode == "nearest" else tf.floor(position))
    t = position - low
    if rule.mode == "bilinear":
        return [(low, 1 - t), (low + 1, t)]
    if rule.mode != "bicubic":
        return [(low, 1)]
    near = [(1.25 * d - 2.25) * d * d + 1 for d in (t, 1 - t)]
    far = [-0.75 * d * (1 - d) * (1 - d) for d in (t, 1 - t)]
    shares = far[0], *near, far[1]
    return [(_bordered(low + (i - 1), size, rule), share) for i, share in enumerate(shares)]


def _bordered(position: tf.Tensor, size: tf.Tensor, rule: _Rule) -> tf.Tensor:
    if rule.padding_mode == "zeros":
        return position
    if rule.padding_mode == "reflection":
        mirror, length = (
            0.5 * rule.align_corners - 0.5,
            tf.maximum(size - int(rule.align_corners), 1),
        )
        distance = tf.where(position < mirror, mirror - position, position - mirror)
        folds = tf.stop_gradient(tf.floor(distance / length))
        rest = distance - folds * length
        position = tf.where(folds - 2 * tf.floor(folds / 2) > 0, length - rest, rest) + mirror
    held = tf.stop_gradient(tf.maximum(tf.minimum(position, size - 1), 0))
    return tf.where((position > 0) & (position < size - 1), position, held)
