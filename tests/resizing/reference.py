"""Resizing in float64, with a dense matrix for each axis that is filled one tap at a time."""

import math

import numpy as np

from tests.support.reference import Result


def interpolate(
    features, size=None, *, scale_factor=None, mode="bilinear", align_corners=False, antialias=False
):
    sides = features.shape[1:-1]
    factors = np.broadcast_to(scale_factor, len(sides)).tolist()
    if size is None:
        size = [math.floor(side * factor) for side, factor in zip(sides, factors, strict=True)]
    axes = zip(sides, np.broadcast_to(size, len(sides)).tolist(), factors, strict=True)
    matrices = [matrix(*axis, mode, align_corners, antialias) for axis in axes]

    def backward(grad):
        return {"features": _applied([x.T for x in matrices], grad)}

    return Result(_applied(matrices, features), backward)


def _applied(matrices, values):
    values = np.float64(values)
    for axis, weights in enumerate(matrices, 1):
        values = np.moveaxis(np.tensordot(weights, values, (1, axis)), 0, axis)
    return np.ascontiguousarray(values)


def matrix(inputs, outputs, factor, mode, align_corners, antialias):
    """Returns `[outputs, inputs]`."""
    weights = np.zeros((outputs, inputs))
    if not weights.size:
        return weights
    is_copied = inputs == outputs and (antialias or mode in ("bilinear", "trilinear"))
    step = inputs / outputs if factor is None or is_copied else 1 / factor
    for i, row in enumerate(weights):
        if mode.startswith("nearest"):
            at = np.float32(i + 0.5 * (mode == "nearest-exact")) * np.float32(step)
            row[min(int(at), inputs - 1)] = 1
        elif mode == "area":
            row[i * inputs // outputs : -(-(i + 1) * inputs // outputs)] = 1
        elif antialias:
            distances = abs(np.arange(inputs) + 0.5 - (i + 0.5) * step) / max(step, 1)
            row[:] = _filter(mode, distances, a=-0.5)
        else:
            at = i * (inputs - 1) / max(outputs - 1, 1) if align_corners else (i + 0.5) * step - 0.5
            taps = math.floor(at) + np.arange(-1, 3)
            np.add.at(row, np.clip(taps, 0, inputs - 1), _filter(mode, abs(taps - at), a=-0.75))
    return weights / weights.sum(1, keepdims=True)


def _filter(mode, x, a):
    if mode == "lanczos":
        return np.where(x < 3, np.sinc(x) * np.sinc(x / 3), 0)
    if mode == "bicubic":
        inner, outer = np.polyval([a + 2, -a - 3, 0, 1], x), a * np.polyval([1, -5, 8, -4], x)
        return np.select([x < 1, x < 2], [inner, outer])
    return np.maximum(1 - x, 0)
