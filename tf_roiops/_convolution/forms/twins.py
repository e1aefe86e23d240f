"""Deformable convolution and its columns. Each takes the inputs and attributes of its native op."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._core.window import stops
from tf_roiops._tensorflow import stock
from tf_roiops._tensorflow.sizes import at_least, divide, reshape_keeping_zeros, sizes, with_shape
from tf_roiops._tensorflow.twins.selection import spoiler
from tf_roiops._tensorflow.twins.table import (
    Corners,
    DerivativeTable,
    LiteRtTable,
    Table,
    View,
    table_of,
)

# Larger kernels take several taps at a time, so that the graph stays small.
_MOST_PARTS = 9


def deform_im2col(features: tf.Tensor, kernel_size: Sequence[Size], **window: Any) -> tf.Tensor:
    table, corners, shape = _locate(features, kernel_size=kernel_size, **window)
    depth = kernel_size[0] * kernel_size[1] * sizes(features, 4)[3]
    return reshape_keeping_zeros(table.blend(corners), [*shape, depth])


def _locate(
    features: tf.Tensor,
    offsets: tf.Tensor,
    mask: Sequence[tf.Tensor],
    kernel_size: Sequence[Size],
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: str,
    explicit_padding: Sequence[int],
    border: str,
) -> tuple[Table, Corners, list[Size]]:
    """Returns the map, where each location reads it, and the output's batch, height and width."""
    images, *sides, _ = sizes(features, 4)
    pads, outputs = stops(stock, sides, kernel_size, strides, dilations, padding, explicit_padding)
    taps, locations = kernel_size[0] * kernel_size[1], images * outputs[0] * outputs[1]
    groups = at_least(sizes(offsets, 4)[3] // (2 * taps), 1)
    table = table_of([features], groups=groups)

    # The last axis has each tap and offset group, in the output's order. Rows and columns keep
    # their own axes while origins are added, or a converter would store an origin for every output
    # pixel.
    samples, area = taps * groups, outputs[0] * outputs[1]
    tap, group = divide(tf.range(samples), groups)

    def read(name: str, values: tf.Tensor, width: int) -> list[tf.Tensor]:
        values = with_shape(name, values, [images, *outputs, samples * width])
        return [tf.gather(values, (group * taps + tap) * width + i, axis=3) for i in range(width)]

    def by_image(values: tf.Tensor) -> tf.Tensor:
        return reshape_keeping_zeros(values, [images, area, samples])

    moves = read("offsets", offsets, 2)
    factor = spoiler(*moves)
    if mask:
        factor *= read("mask", mask[0], 1)[0]
    positions = []
    for axis, step in enumerate(divide(tap, kernel_size[1])):
        starts = (tf.range(outputs[axis]) * strides[axis] - pads[axis])[(..., *[None] * (2 - axis))]
        positions.append(
            by_image(tf.cast(starts + step * dilations[axis], table.dtype) + moves[axis])
        )
    y, x = positions
    image = tf.range(images)[:, None, None]
    first_row = table.first_rows[0] + image * (sides[0] * sides[1] * groups) + group
    view = View(first_row, *(tf.cast(side, table.dtype) for side in sides))
    lowest = -1 if border == "zeros" else 0
    live = (y >= lowest) & (y < view.height) & (x >= lowest) & (x < view.width)
    corners = table.locate(view, y, x, live, clamp=border != "zeros", factor=by_image(factor))
    corners = Corners(*(reshape_keeping_zeros(x, [4, locations, samples]) for x in corners))
    return table, corners, [images, *outputs]


def deform_conv2d(features: tf.Tensor, filters: tf.Tensor, **window: Any) -> tf.Tensor:
    *kernel_size, group_inputs, outputs = sizes(filters, 4)
    table, corners, shape = _locate(features, kernel_size=kernel_size, **window)
    taps, locations = kernel_size[0] * kernel_size[1], math.prod(shape)
    groups = at_least(sizes(features, 4)[3] // at_least(group_inputs, 1), 1)
    weights = reshape_keeping_zeros(filters, [taps, group_inputs, outputs])
    if tf.is_tensor(taps) or isinstance(table, DerivativeTable | LiteRtTable):
        product = _multiply(table.blend(corners), weights, locations, groups)
        return reshape_keeping_zeros(product, [*shape, outputs])
    # Takes one corner of one tap at a time, so that all the columns never exist at once.
    parts = max(n for n in range(1, _MOST_PARTS + 1) if taps % n == 0)
    total = None
    for part, its_weights in zip(corners.split(parts, 2), tf.split(weights, parts), strict=True):
        columns, earlier = None, total
        for corner in part.split(4, 0):
            # Without the dependency, TensorFlow may gather everything before it adds any.
            with tf.control_dependencies([] if earlier is None else [earlier]):
                term = table.weigh(corner)
            earlier = columns = term if columns is None else columns + term
        product = _multiply(columns, its_weights, locations, groups)
        total = product if total is None else total + product
    return reshape_keeping_zeros(total, [*shape, outputs])


def _multiply(columns: tf.Tensor, weights: tf.Tensor, locations: Size, groups: Size) -> tf.Tensor:
    taps, group_inputs, outputs = sizes(weights, 3)
    depth = taps * group_inputs
    if (groups == 1) is True:
        return tf.matmul(
            reshape_keeping_zeros(columns, [locations, depth]),
            reshape_keeping_zeros(weights, [depth, outputs]),
        )
    left = tf.transpose(
        reshape_keeping_zeros(columns, [locations, taps, groups, group_inputs]), [2, 0, 1, 3]
    )
    right = tf.transpose(
        reshape_keeping_zeros(weights, [depth, groups, outputs // groups]), [1, 0, 2]
    )
    return tf.transpose(
        tf.matmul(reshape_keeping_zeros(left, [groups, locations, depth]), right), [1, 0, 2]
    )


def columns_to_front(columns: tf.Tensor, *, kernel_size: list[int], **_: Any) -> tf.Tensor:
    """With channels first, taps vary faster than channels."""
    batch, height, width, length = tf.unstack(tf.shape(columns), 4)
    taps = kernel_size[0] * kernel_size[1]
    split = tf.reshape(columns, [batch, height * width, taps, length // taps])
    return tf.reshape(tf.transpose(split, [0, 3, 2, 1]), [batch, length, height, width])
