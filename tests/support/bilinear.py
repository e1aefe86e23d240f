"""Bilinear sampling under each border rule, with its adjoint and its slopes."""

from typing import NamedTuple

import numpy as np


class Tap(NamedTuple):
    """One of the two neighbours of each position along an axis."""

    index: np.ndarray
    weight: np.ndarray
    slope: np.ndarray  # the right-hand derivative of `weight` with respect to the position


class Samples:
    """An array of sample points in an `[H, W, C]` image, each with two taps per axis.

    `channels` broadcasts against the points' shape plus one last axis, so that different points
    can read different channels.
    """

    def __init__(self, row_taps, column_taps):
        self._corners = [(row, column) for row in row_taps for column in column_taps]

    def read(self, image, channels):
        return self._combine(image, channels, lambda row, column: row.weight * column.weight)

    def slope_y(self, image, channels):
        return self._combine(image, channels, lambda row, column: row.slope * column.weight)

    def slope_x(self, image, channels):
        return self._combine(image, channels, lambda row, column: row.weight * column.slope)

    def spread(self, values, image, channels):
        """The adjoint of `read`: adds `values` into `image`, which must be contiguous."""
        for row, column in self._corners:
            where = _flat_index(image, row, column, channels)
            shares = (row.weight * column.weight)[..., None] * values
            np.add.at(image.reshape(-1), where.ravel(), shares.ravel())

    def _combine(self, image, channels, factor):
        return sum(
            factor(row, column)[..., None] * image.take(_flat_index(image, row, column, channels))
            for row, column in self._corners
        )


def _flat_index(image, row, column, channels):
    _, width, depth = image.shape
    return ((row.index * width + column.index) * depth)[..., None] + channels


def _clamped_taps(position, size, valid):
    held = np.clip(position, 0, size - 1)
    low = np.floor(held).astype(np.int64)
    t = held - low
    moves = 1.0 * (valid & (position >= 0) & (position < size - 1))
    return Tap(low, valid * (1 - t), -moves), Tap(np.minimum(low + 1, size - 1), valid * t, moves)


def _zero_padded_taps(position, size):
    low = np.floor(position)
    t = position - low
    taps = []
    for index, weight, slope in (low, 1 - t, -1.0), (low + 1, t, 1.0):
        inside = (index >= 0) & (index < size)
        taps.append(Tap(np.where(inside, index, 0).astype(int), inside * weight, inside * slope))
    return taps


def clamped(y, x, shape, valid):
    """Points moved onto the nearest edge of the map; those not `valid` read 0."""
    return Samples(_clamped_taps(y, shape[0], valid), _clamped_taps(x, shape[1], valid))


def zero_padded(y, x, shape):
    """Points in a map that is surrounded by zeros."""
    return Samples(_zero_padded_taps(y, shape[0]), _zero_padded_taps(x, shape[1]))


def near_map(y, x, shape, margin):
    """Whether each point is within `margin` of the outermost pixel centres, ends included."""
    height, width = shape[:2]
    return (y >= -margin) & (y <= height - 1 + margin) & (x >= -margin) & (x <= width - 1 + margin)
