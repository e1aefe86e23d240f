"""The sampling ops in NumPy: a sample is a product of dense rows of weights, one per axis."""

import numpy as np

from tests.support.reference import Result, pair


def _bordered(u, size, padding_mode, align_corners):
    """Returns the position on the map, and its derivative."""
    slope = np.ones_like(u)
    if padding_mode == "reflection":
        low, length = (0, size - 1) if align_corners else (-0.5, size)
        if length == 0:
            return 0 * u, 0 * slope
        folds, rest = np.divmod(abs(u - low), length)
        slope = np.where(u >= low, 1, -1) * np.where(folds % 2, -1, 1)
        u = low + np.where(folds % 2, length - rest, rest)
    if padding_mode == "zeros":
        return u, slope
    return np.clip(u, 0, size - 1), slope * (u > 0) * (u < size - 1)


def _keys(distance):
    """Keys' kernel and its derivative, at a signed distance of at most 2."""
    a, d = -0.75, abs(distance)
    near, far = np.poly1d([a + 2, -(a + 3), 0, 1]), np.poly1d([a, -5 * a, 8 * a, -4 * a])
    slope = np.where(d <= 1, near.deriv()(d), far.deriv()(d))
    return np.where(d <= 1, near(d), far(d)), np.sign(distance) * slope


def _axis(u, size, mode="bilinear", padding_mode="zeros", align_corners=False):
    """Returns each pixel's weight and its derivative by u, as `[samples, size]`."""

    def one_hot(pixel):
        return 1.0 * (pixel[:, None] == np.arange(size))

    if mode == "bicubic":
        weights = slopes = 0
        for tap in range(-1, 3):
            pixel = np.floor(u) + tap
            weight, slope = _keys((u - pixel)[:, None])
            chosen = one_hot(_bordered(pixel, size, padding_mode, align_corners)[0])
            weights, slopes = weights + weight * chosen, slopes + slope * chosen
        return weights, slopes
    u, gain = _bordered(u, size, padding_mode, align_corners)
    if mode == "nearest":
        return one_hot(np.rint(u)), 0 * one_hot(u)
    low, high, t = one_hot(np.floor(u)), one_hot(np.floor(u) + 1), (u - np.floor(u))[:, None]
    return (1 - t) * low + t * high, gain[:, None] * (high - low)


def _sample(image, positions, **rule):
    """Takes `[..., channels]` and a vector of positions for each axis, in the image's order.

    Returns the samples, and a function from their gradient to those of the image and positions.
    """
    axes = [_axis(u, size, **rule) for u, size in zip(positions, image.shape, strict=False)]
    flat = np.asarray(image, np.float64).reshape(-1, image.shape[-1])

    def matrix(by=None):
        product = np.ones((len(positions[0]), 1))
        for number, (weights, slopes) in enumerate(axes):
            own = slopes if number == by else weights
            product = (product[:, :, None] * own[:, None]).reshape(len(product), -1)
        return product

    def backward(grad):
        by_position = [(matrix(by) @ flat * grad).sum(1) for by in range(len(axes))]
        return (matrix().T @ grad).reshape(image.shape), by_position

    return matrix() @ flat, backward


def grid_sample(
    features,
    grid,
    *,
    mode="bilinear",
    padding_mode="zeros",
    align_corners=False,
    coordinates="normalized",
):
    sides = np.array(features.shape[-2:0:-1])
    gains = 1 if coordinates == "pixels" else (sides - align_corners) / 2
    middle = 0 if coordinates == "pixels" else (sides - 1) / 2
    points = (grid.astype(np.float64) * gains + middle).reshape(len(grid), -1, len(sides))
    rule = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    parts = [
        _sample(image, own.T[::-1], **rule) for image, own in zip(features, points, strict=True)
    ]

    def backward(grad):
        rows = grad.reshape(len(grad), -1, grad.shape[-1])
        maps, slopes = zip(*(part[1](x) for part, x in zip(parts, rows, strict=True)), strict=True)
        by_grid = np.moveaxis(np.array(slopes)[:, ::-1], 1, 2) * gains
        return {"features": np.array(maps), "grid": by_grid.reshape(grid.shape)}

    return Result(np.reshape([part[0] for part in parts], (*grid.shape[:-1], -1)), backward)


def dense_image_warp(image, flow):
    places = np.stack(np.mgrid[: image.shape[1], : image.shape[2]], -1) - flow.astype(np.float64)
    result = grid_sample(image, places[..., ::-1], padding_mode="border", coordinates="pixels")

    def backward(grad):
        found = result.backward(grad)
        return {"image": found["features"], "flow": -found["grid"][..., ::-1]}

    return Result(result.output, backward)


def _weighted_sums(maps, points, weights, **rule):
    """Takes `[B, H, W, G, D]`, `[B, N, G, K, 2]` in pixels, and `[B, N, G, K]`."""
    images, groups = len(maps), maps.shape[3]

    def split(x, axis=2):
        return np.moveaxis(x, axis, 1).reshape(images * groups, *np.delete(x.shape, [0, axis]))

    def join(x, axis=2):
        return np.moveaxis(x.reshape(images, groups, *x.shape[1:]), 1, axis)

    result = grid_sample(split(maps, 3), split(points), coordinates="pixels", **rule)
    samples = join(result.output)

    def backward(grad):
        grad = grad.reshape(*weights.shape[:3], 1, -1).astype(np.float64)
        found = result.backward(split(grad * weights[..., None]))
        return join(found["features"], 3), join(found["grid"]), (samples * grad).sum(-1)

    return Result((samples * weights[..., None]).sum(3), backward)


def deform_attention(
    values, locations, weights, level_shapes, *, points_per_level=None, mode="bilinear"
):
    counts = points_per_level or [weights.shape[4]] * weights.shape[3]
    factors = weights.reshape(*weights.shape[:3], -1)
    cuts, parts = np.cumsum(counts)[:-1], []
    for (height, width), pixels, where, own in zip(
        level_shapes,
        np.split(values, np.cumsum(np.prod(level_shapes, 1))[:-1], 1),
        np.split(locations.reshape(*factors.shape, 2).astype(np.float64), cuts, 3),
        np.split(factors, cuts, 3),
        strict=True,
    ):
        maps = pixels.reshape(len(values), height, width, *values.shape[2:])
        if mode == "discrete":
            points = np.trunc(where * (width, height) + 0.5)
            parts.append(_weighted_sums(maps, points, own, mode="nearest", padding_mode="border"))
        else:
            parts.append(_weighted_sums(maps, where * (width, height) - 0.5, own))

    def backward(grad):
        maps, points, factors = zip(*(part.backward(grad) for part in parts), strict=True)
        pixels = [x.reshape(len(x), -1, *values.shape[2:]) for x in maps]
        points = [x * shape[::-1] for x, shape in zip(points, level_shapes, strict=True)]
        return {
            "values": np.concatenate(pixels, 1),
            "locations": np.concatenate(points, 3).reshape(locations.shape),
            "weights": np.concatenate(factors, 3).reshape(weights.shape),
        }

    return Result(sum(part.output for part in parts).reshape(*weights.shape[:2], -1), backward)


def window_centres(sides, kernel_size, strides, padding, dilations):
    """Returns, for y and x, the pixel under the middle of the window at each of its stops."""
    found = []
    for axis, side in enumerate(sides):
        stride = pair(strides)[axis]
        reach = pair(dilations)[axis] * (pair(kernel_size)[axis] - 1)
        if padding == "SAME":
            total = max((-(-side // stride) - 1) * stride + reach + 1 - side, 0)
            before, after = total // 2, total - total // 2
        else:
            before, after = pair(0 if padding == "VALID" else pair(padding)[axis])
        found.append(np.arange(-before, side + after - reach, stride) + reach // 2)
    return found


def deform_aggregate(
    features,
    offsets,
    weights,
    kernel_size,
    *,
    strides=1,
    padding="SAME",
    dilations=1,
    offset_scale=1.0,
    remove_center=False,
):
    ys, xs = window_centres(features.shape[1:3], kernel_size, strides, padding, dilations)
    down, across = (
        np.arange(n) * step - step * (n - 1) // 2
        for n, step in zip(pair(kernel_size), pair(dilations), strict=True)
    )
    taps = np.array([(x, y) for x in across for y in down if x or y or not remove_center])
    centres = np.array([(x, y) for y in ys for x in xs])[:, None, None]
    factors = weights.reshape(len(weights), len(centres), -1, len(taps))
    points = centres + offset_scale * (taps + offsets.reshape(*factors.shape, 2).astype(np.float64))
    maps = features.reshape(*features.shape[:3], factors.shape[2], -1)
    result = _weighted_sums(maps, points, factors)

    def backward(grad):
        of_maps, of_points, of_factors = result.backward(grad)
        return {
            "features": of_maps.reshape(features.shape),
            "offsets": offset_scale * of_points.reshape(offsets.shape),
            "weights": of_factors.reshape(weights.shape),
        }

    return Result(result.output.reshape(*weights.shape[:3], -1), backward)
