"""Correlation in float64, one displacement at a time, over just the pixels whose partners exist."""

import itertools

import numpy as np

from tests.support.reference import Result, pair


def sides(radius):
    """Returns ((up, down), (left, right))."""
    return [pair(axis) for axis in ((radius, radius) if isinstance(radius, int) else radius)]


def correlation(features1, features2, radius, *, dilation=1, groups=1, reduction="mean"):
    batch, height, width, channels = features1.shape
    grouped = batch, height, width, groups, channels // groups
    first, second = (np.float64(x).reshape(grouped) for x in (features1, features2))
    divisor = max(grouped[-1], 1) if reduction == "mean" else 1
    shifts = [
        [step * k for k in range(-before, after + 1)]
        for (before, after), step in zip(sides(radius), pair(dilation), strict=True)
    ]
    meetings = [
        (
            np.s_[:, _staying(height, dy), _staying(width, dx)],
            np.s_[:, _staying(height, -dy), _staying(width, -dx)],
        )
        for dy, dx in itertools.product(*shifts)
    ]

    output = np.zeros((*grouped[:4], len(meetings)))
    for place, (own, partners) in enumerate(meetings):
        output[..., place][own] = np.einsum("...c,...c", first[own], second[partners]) / divisor

    def backward(grad):
        weights = np.float64(grad).reshape(output.shape) / divisor
        of_first, of_second = np.zeros(grouped), np.zeros(grouped)
        for place, (own, partners) in enumerate(meetings):
            weight = weights[..., place, None][own]
            of_first[own] += weight * second[partners]
            of_second[partners] += weight * first[own]
        gradients = {"features1": of_first, "features2": of_second}
        return {name: x.reshape(features1.shape) for name, x in gradients.items()}

    return Result(output.reshape(batch, height, width, groups * len(meetings)), backward)


def _staying(size, shift):
    """The pixels of an axis that are still on it after a shift."""
    return slice(max(-shift, 0), max(size - max(shift, 0), 0))
