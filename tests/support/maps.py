"""Tiny maps whose pooled values can be worked out by hand."""

import numpy as np

from tests.support.framework import constant, to_numpy, with_gradients


def from_rows(rows, dtype=np.float32):
    """One image with one channel."""
    return np.array(rows, dtype)[None, :, :, None]


def ramp(height=6, width=6, dtype=np.float32):
    """Counts from 1 in reading order, so the value at (y, x) is `1 + width * y + x`."""
    return from_rows(np.arange(1, height * width + 1).reshape(height, width), dtype)


def coordinates(height, width, dtype=np.float32):
    """Channel 0 holds y and channel 1 holds x, so a sample reads its own position."""
    return np.stack(np.mgrid[:height, :width], axis=-1)[None].astype(dtype)


def channel_numbers(channels, size=8):
    """Every pixel of channel c holds c, so an output tells which channel it read."""
    return np.tile(np.arange(channels, dtype=np.float32), (1, size, size, 1))


def gradient(function, x):
    """The gradient of the sum of `function(x)`."""
    return to_numpy(with_gradients(function, constant(x))[1])


def assert_values(got, expected, atol=1e-5):
    """Compares without the dimensions of size 1."""
    got, expected = np.squeeze(got), np.squeeze(expected)
    assert expected.shape in ((), got.shape), f"got shape {got.shape}, expected {expected.shape}"
    np.testing.assert_allclose(got, expected, rtol=1e-6, atol=atol)
