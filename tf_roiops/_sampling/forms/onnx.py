"""The sampling ops through ONNX's GridSample. Each returns None where that would differ."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core.channels import to_back, to_front
from tf_roiops._core.stock import Size
from tf_roiops._sampling.forms import positions
from tf_roiops._sampling.forms.positions import Coordinate, Rule
from tf_roiops._tensorflow.onnx.nodes import at_least_one_pixel, onnx_node
from tf_roiops._tensorflow.sizes import at_least, reshape_keeping_zeros, sizes
from tf_roiops._tensorflow.twins.selection import nan_unless

_FIRST_OPSET = 16
# The first opset whose GridSample takes volumes. It also gives the modes new names.
_VOLUME_OPSET = 20
# In normalised units. Every tap is then off even the smallest map, and no integer overflows.
_FARTHEST = 16.0


def _fits(opset: int, maps: tf.Tensor, *others: tf.Tensor) -> bool:
    known = all(x.shape.rank is not None for x in (maps, *others))
    return opset >= _FIRST_OPSET and known and maps.dtype == tf.float32 and bool(maps.shape[-1])


def _node(
    opset: int,
    maps: tf.Tensor,
    grid: tf.Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> tf.Tensor:
    """Takes and returns channels first."""
    return onnx_node(
        "GridSample",
        [at_least_one_pixel(maps), tf.minimum(tf.maximum(grid, -_FARTHEST), _FARTHEST)],
        [*maps.shape[:2], *grid.shape[1:-1]],
        mode=mode.removeprefix("bi") if opset >= _VOLUME_OPSET else mode,
        padding_mode=padding_mode,
        align_corners=int(align_corners),
    )


def _normalized(coordinates: Sequence[Coordinate]) -> tf.Tensor:
    sides = (tf.cast(at_least(x.size, 1), tf.float32) for x in coordinates)
    return tf.stack(
        [(2 * x.in_pixels() + 1) / n - 1 for x, n in zip(coordinates, sides, strict=True)], -1
    )


def _resolved(axis: Coordinate, rule: Rule) -> Coordinate:
    """Mirrors and rounds as the native op does. A runtime breaks ties its own way."""
    size = tf.cast(axis.size, tf.float32)
    position = positions.bordered(positions.near_map(axis.in_pixels(), size, rule), size, rule)
    return Coordinate(tf.round(position) if rule.mode == "nearest" else position, 1, 0, axis.size)


def grid_sample(
    opset: int, features: tf.Tensor, grid: tf.Tensor, coordinates: str, **rule: Any
) -> tf.Tensor | None:
    if not _fits(opset, features, grid) or (features.shape.rank == 5 and opset < _VOLUME_OPSET):
        return None
    # ONNX Runtime pads a bicubic sample's position, where we pad each of its taps.
    if rule["mode"] == "bicubic" and rule["padding_mode"] != "zeros":
        return None
    axes = features.shape.rank - 2
    images, *sides, channels = sizes(features, axes + 2)
    middle = sizes(grid)[1:-1]
    found = positions.of_grid(sides, grid, rule["align_corners"], coordinates)
    if rule["mode"] == "nearest" or rule["padding_mode"] == "reflection":
        grid = _normalized([_resolved(x, Rule(**rule)) for x in found])
        padding = "zeros" if rule["padding_mode"] == "zeros" else "border"
        rule |= {"align_corners": False, "padding_mode": padding}
    elif coordinates == "pixels":
        grid, rule["align_corners"] = _normalized(found), False
    if len(middle) != axes:
        grid = reshape_keeping_zeros(grid, [images, math.prod(middle), axes])
        for _ in range(axes - 1):
            grid = tf.expand_dims(grid, 1)
    sampled = _node(opset, to_front(features, 1), grid, **rule)
    return reshape_keeping_zeros(to_back(sampled, 1), [images, *middle, channels])


def dense_image_warp(opset: int, image: tf.Tensor, flow: tf.Tensor) -> tf.Tensor | None:
    if not _fits(opset, image):
        return None
    grid = _normalized(positions.of_flow(image, flow))
    return to_back(_node(opset, to_front(image, 1), grid, padding_mode="border"), 1)


def _by_plane(
    rows: tf.Tensor, images: Size, queries: Size, groups: Size, length: Size
) -> tf.Tensor:
    """Makes each group of each image an image of its own: `[planes, queries, length]`."""
    split = tf.transpose(
        reshape_keeping_zeros(rows, [images, queries, groups, length]), [0, 2, 1, 3]
    )
    return reshape_keeping_zeros(split, [images * groups, queries, length])


def _weighed(samples: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(samples * weights[:, None], 3)


def deform_aggregate(opset: int, features: tf.Tensor, **others: Any) -> tf.Tensor | None:
    if not _fits(opset, features):
        return None
    images, height, width, channels = sizes(features, 4)
    found, weights, shape, groups, taps = positions.of_aggregate(features, **others)
    planes, queries = images * groups, shape[1] * shape[2]
    maps = reshape_keeping_zeros(
        tf.transpose(features, [0, 3, 1, 2]), [planes, channels // groups, height, width]
    )
    grid = _by_plane(_normalized(found), images, queries, groups, 2 * taps)
    samples = _node(opset, maps, reshape_keeping_zeros(grid, [planes, queries, taps, 2]))
    sums = _weighed(samples, _by_plane(weights, images, queries, groups, taps))
    return to_back(reshape_keeping_zeros(sums, [images, channels, *shape[1:]]), 1)


def deform_attention(opset: int, values: tf.Tensor, mode: str, **others: Any) -> tf.Tensor | None:
    locations = others["locations"]
    if not _fits(opset, values, locations):
        return None
    counts = others["points_per_level"] or [locations.shape[4]] * (locations.shape[3] or 0)
    if not (counts and all(counts)):
        return None
    images, pixels, heads, depth = sizes(values, 4)
    at, planes = positions.of_attention(values, **others), images * heads
    maps = reshape_keeping_zeros(tf.transpose(values, [0, 2, 3, 1]), [planes, depth, pixels])
    x, y, weights = (
        _by_plane(rows, images, at.queries, heads, sum(counts)) for rows in (at.x, at.y, at.weights)
    )
    total, first_pixel, first_point = nan_unless(at.fits, tf.float32), 0, 0
    ends = tf.cumsum(at.heights * at.widths)
    for level, count in enumerate(counts):
        height, width = at.heights[level], at.widths[level]
        own = maps[:, :, first_pixel : ends[level]]
        points = slice(first_point, first_point + count)
        pair = (x[..., points], width), (y[..., points], height)
        rule = ("nearest", "border") if mode == "discrete" else ()
        if rule:
            whole = [(tf.floor(u * tf.cast(side, u.dtype) + 0.5), side) for u, side in pair]
            grid = _normalized([Coordinate(u, 1, 0, side) for u, side in whole])
        else:
            grid = tf.stack([2 * u - 1 for u, _ in pair], -1)
        samples = _node(
            opset, reshape_keeping_zeros(own, [planes, depth, height, width]), grid, *rule
        )
        total += _weighed(samples, weights[..., points])
        first_pixel, first_point = ends[level], points.stop
    return tf.transpose(
        reshape_keeping_zeros(total, [images, heads * depth, at.queries]), [0, 2, 1]
    )
