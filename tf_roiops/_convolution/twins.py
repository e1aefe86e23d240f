"""Deformable convolution and its columns. Each takes the inputs and attributes of its native op."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core.sizes import Size, at_least, divide, reshape, sizes, with_shape
from tf_roiops._core.twins.selection import spoiler
from tf_roiops._core.twins.table import Table, View


def deform_im2col(
    features: tf.Tensor,
    offsets: tf.Tensor,
    mask: Sequence[tf.Tensor],
    kernel_size: Sequence[Size],
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: str,
    explicit_padding: Sequence[int],
    border: str,
) -> tf.Tensor:
    images, *sides, channels = sizes(features, 4)
    pads, outputs = [], []
    for axis, (side, stride) in enumerate(zip(sides, strides, strict=True)):
        reach = (kernel_size[axis] - 1) * dilations[axis] + 1
        before, after = explicit_padding[2 * axis : 2 * axis + 2]
        if padding == "SAME":
            outputs.append((side + stride - 1) // stride)
            before = at_least((outputs[axis] - 1) * stride + reach - side, 0) // 2
        else:
            outputs.append(at_least(side + before + after - reach + stride, 0) // stride)
        pads.append(before)
    taps, sites = kernel_size[0] * kernel_size[1], images * outputs[0] * outputs[1]
    groups = at_least(sizes(offsets, 4)[3] // (2 * taps), 1)
    table = Table([features], groups=groups)

    # A row for each site, and a column for each tap and offset group, in the output's order.
    site, sample = tf.expand_dims(tf.range(sites), 1), tf.range(taps * groups)
    line, column = divide(site, at_least(outputs[1], 1))
    image, row = divide(line, at_least(outputs[0], 1))
    tap, group = divide(sample, groups)

    def read(name: str, values: tf.Tensor, width: int) -> list[tf.Tensor]:
        values = with_shape(name, values, [images, *outputs, groups * taps * width])
        flat = reshape(values, [sites, groups * taps * width])
        return [tf.gather(flat, (group * taps + tap) * width + i, axis=1) for i in range(width)]

    moves = read("offsets", offsets, 2)
    factor = spoiler(*moves)
    if mask:
        factor *= read("mask", mask[0], 1)[0]
    y, x = (
        tf.cast(at * strides[axis] - pads[axis] + step * dilations[axis], table.dtype) + moves[axis]
        for axis, (at, step) in enumerate(
            zip((row, column), divide(tap, kernel_size[1]), strict=True)
        )
    )
    first_row = table.first_rows[0] + image * (sides[0] * sides[1] * groups) + group
    view = View(first_row, *(tf.cast(side, table.dtype) for side in sides))
    lowest = -1 if border == "zeros" else 0
    live = (y >= lowest) & (y < view.height) & (x >= lowest) & (x < view.width)
    columns = table.bilinear(view, y, x, live, clamp=border != "zeros", factor=factor)
    return reshape(columns, [images, *outputs, taps * channels])


def deform_conv2d(features: tf.Tensor, filters: tf.Tensor, **window: Any) -> tf.Tensor:
    *kernel_size, group_inputs, outputs = sizes(filters, 4)
    columns = deform_im2col(features, kernel_size=kernel_size, **window)
    images, height, width, _ = sizes(columns, 4)
    taps, sites = kernel_size[0] * kernel_size[1], images * height * width
    groups = at_least(sizes(features, 4)[3] // at_least(group_inputs, 1), 1)
    depth = taps * group_inputs
    if (groups == 1) is True:
        product = tf.matmul(reshape(columns, [sites, depth]), reshape(filters, [depth, outputs]))
    else:
        left = tf.transpose(reshape(columns, [sites, taps, groups, group_inputs]), [2, 0, 1, 3])
        right = tf.transpose(reshape(filters, [depth, groups, outputs // groups]), [1, 0, 2])
        product = tf.transpose(tf.matmul(reshape(left, [groups, sites, depth]), right), [1, 0, 2])
    return reshape(product, [images, height, width, outputs])
