"""Deformable convolution, as sampled columns followed by a matrix product."""

import math

import numpy as np

from tests.support import bilinear
from tests.support.reference import Result, pair


def conv_geometry(map_size, kernel_size, strides, padding, dilations):
    """Returns, for y and for x, the undeformed position of each tap as `[outputs, taps]`."""
    if isinstance(padding, str):
        paddings = (padding.upper(),) * 2
    else:
        paddings = [pair(ends) for ends in pair(padding)]
    axes = zip(map_size, pair(kernel_size), pair(strides), paddings, pair(dilations), strict=True)
    return [_conv_axis(*axis) for axis in axes]


def _conv_axis(size, taps, stride, padding, dilation):
    reach = (taps - 1) * dilation + 1
    if padding == "SAME":
        total = max((math.ceil(size / stride) - 1) * stride + reach - size, 0)
        padding = total // 2, total - total // 2
    before, after = (0, 0) if padding == "VALID" else padding
    outputs = (size + before + after - reach) // stride + 1
    return np.arange(outputs)[:, None] * stride - before + np.arange(taps) * dilation


def _samples(y, x, shape, border):
    if border == "zeros":
        return bilinear.zero_padded(y, x, shape)
    return bilinear.clamped(y, x, shape, (y >= 0) & (y < shape[0]) & (x >= 0) & (x < shape[1]))


def deform_im2col(
    features,
    offsets,
    kernel_size,
    mask=None,
    *,
    strides=1,
    padding="SAME",
    dilations=1,
    border="zeros",
):
    features = np.asarray(features, np.float64)
    batch, height, width, depth = features.shape
    kh, kw = pair(kernel_size)
    rows, columns = conv_geometry((height, width), (kh, kw), strides, padding, dilations)
    groups = np.shape(offsets)[-1] // (2 * kh * kw)
    grid = batch, len(rows), len(columns)
    moves = np.asarray(offsets, np.float64).reshape(*grid, groups, kh, kw, 2)
    factors = np.ones(moves.shape[:-1]) if mask is None else np.reshape(mask, moves.shape[:-1])
    channels = np.arange(depth).reshape(groups, -1)

    def taps():
        """Yields each image's kernel taps, whose samples are `[Ho, Wo, groups]`."""
        for b, p, q in np.ndindex(batch, kh, kw):
            y = rows[:, p, None, None] + moves[b, ..., p, q, 0]
            x = columns[:, q, None] + moves[b, ..., p, q, 1]
            yield b, p, q, _samples(y, x, (height, width), border)

    col = np.zeros((*grid, kh, kw, *channels.shape))
    for b, p, q, samples in taps():
        col[b, :, :, p, q] = factors[b, ..., p, q, None] * samples.read(features[b], channels)

    def backward(grad_output):
        grad_col = np.asarray(grad_output, np.float64).reshape(col.shape)
        grad_features = np.zeros(features.shape)
        grad_moves, grad_factors = np.zeros(moves.shape), np.zeros(factors.shape)
        for b, p, q, samples in taps():
            grad = grad_col[b, :, :, p, q]
            masked = grad * factors[b, ..., p, q, None]
            samples.spread(masked, grad_features[b], channels)
            grad_moves[b, ..., p, q, 0] = (masked * samples.slope_y(features[b], channels)).sum(-1)
            grad_moves[b, ..., p, q, 1] = (masked * samples.slope_x(features[b], channels)).sum(-1)
            grad_factors[b, ..., p, q] = (grad * samples.read(features[b], channels)).sum(-1)
        grads = {"features": grad_features, "offsets": grad_moves.reshape(np.shape(offsets))}
        return grads if mask is None else {**grads, "mask": grad_factors.reshape(np.shape(mask))}

    return Result(col.reshape(*grid, kh * kw * depth), backward)


def deform_conv2d(features, offsets, filters, mask=None, **options):
    """Takes the options of `deform_im2col`."""
    kh, kw, group_depth, out_depth = np.shape(filters)
    groups = np.shape(features)[-1] // group_depth
    sampled = deform_im2col(features, offsets, (kh, kw), mask, **options)
    # Axes: n is an output pixel, t a tap, r a group, e and o an input and an output within it.
    col = sampled.output.reshape(-1, kh * kw, groups, group_depth)
    weights = np.asarray(filters, np.float64).reshape(kh * kw, group_depth, groups, -1)
    output = np.einsum("ntre,tero->nro", col, weights, optimize=True)

    def backward(grad_output):
        grad = np.asarray(grad_output, np.float64).reshape(output.shape)
        grad_col = np.einsum("nro,tero->ntre", grad, weights, optimize=True)
        grad_weights = np.einsum("nro,ntre->tero", grad, col, optimize=True)
        return {**sampled.backward(grad_col), "filters": grad_weights.reshape(np.shape(filters))}

    return Result(output.reshape(*sampled.output.shape[:3], out_depth), backward)
