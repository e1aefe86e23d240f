"""One small case for each op, with results and gradients that can be worked out by hand.

Every case reads a 4 x 4 map in which each pixel holds its own number, 4 * y + x. So the value at
(y, x) = (1, 1.25) is 5.25, of which pixel 5 gives three quarters and pixel 6 a quarter.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

import tf_roiops as ops

# More than the widest vector, and no multiple of it, even when halved.
_CHANNELS = 42
_BETWEEN_5_AND_6 = {5: 0.75, 6: 0.25}


@dataclasses.dataclass(frozen=True)
class Case:
    run: Callable[..., tf.Tensor]
    # The value of each bin, which is the same in every channel.
    bins: list[float]
    # The gradient of the sum of the bins, for each pixel where it is not 0.
    pixels: dict[int, float]
    # The other arguments of `run`, each as (value, gradient).
    others: dict[str, tuple[Any, Any]] = dataclasses.field(default_factory=dict)

    def verify(self) -> str:
        """Returns the device that gave the result, or raises AssertionError."""
        ramp = tf.range(16.0)
        others = {name: tf.constant(value) for name, (value, _) in self.others.items()}
        sources = {"features": ramp, **others}
        with tf.GradientTape() as tape:
            tape.watch(sources)
            output = self.run(
                tf.tile(tf.reshape(ramp, [1, 4, 4, 1]), [1, 1, 1, _CHANNELS]), **others
            )
            total = tf.reduce_sum(output) / output.shape[-1]
        gradients = tape.gradient(total, sources, unconnected_gradients="zero")
        _compare("the output", output, np.repeat(self.bins, output.shape[-1]))
        pixels = [self.pixels.get(pixel, 0) for pixel in range(16)]
        _compare("the gradient of features", gradients["features"], pixels)
        for name, (_, expected) in self.others.items():
            _compare(f"the gradient of {name}", gradients[name], expected)
        return str(output.device)


def _compare(what: str, actual: tf.Tensor, expected: Any) -> None:
    found, wanted = np.ravel(actual), np.ravel(expected)
    if found.shape != wanted.shape:
        raise AssertionError(f"{what} has {found.size} values, expected {wanted.size}")
    # Loose enough for a GPU that multiplies in TensorFloat-32.
    for place in np.flatnonzero(~np.isclose(found, wanted, rtol=2e-3, atol=1e-4)):
        raise AssertionError(f"{what} is {found[place]:g} at {place}, expected {wanted[place]:g}")


def _mark_odd_channels(features: tf.Tensor) -> tf.Tensor:
    """Adds 100 to the channels that the second of two position-sensitive bins should read."""
    return features + 100.0 * (np.arange(_CHANNELS) % 2)


CASES = {
    "roi_align": Case(
        lambda x: ops.roi_align(x, [[1.25, 1, 2.25, 2]], 1), [5.25], _BETWEEN_5_AND_6
    ),
    # The same box at stride 16, where its size sends it.
    "multilevel_roi_align": Case(
        lambda x: ops.multilevel_roi_align(
            [-x, x], [[20, 16, 36, 32]], 1, spatial_scales=[1 / 8, 1 / 16], canonical_size=16
        ),
        [5.25],
        _BETWEEN_5_AND_6,
    ),
    # An upright box of two pixels, turned to lie on pixels 5 and 6.
    "roi_align_rotated": Case(
        lambda x: ops.roi_align_rotated(x, [[2, 1.5, 1, 2, 90]], 1, angle_unit="degrees"),
        [5.5],
        {5: 0.5, 6: 0.5},
    ),
    "roi_pool": Case(lambda x: ops.roi_pool(x, [[0, 0, 2, 1]], 1), [6], {6: 1}),
    "ps_roi_pool": Case(
        lambda x: ops.ps_roi_pool(_mark_odd_channels(x), [[0, 0, 3, 0]], (1, 2)),
        [0.5, 102.5],
        dict.fromkeys([0, 1, 2, 3], 0.5),
    ),
    "ps_roi_align": Case(
        lambda x: ops.ps_roi_align(_mark_odd_channels(x), [[0, 1, 4, 2]], (1, 2)),
        [4.5, 106.5],
        dict.fromkeys([4, 5, 6, 7], 0.5),
    ),
    # One sample, moved from (0.5, 0.5). These offsets are (x, y).
    "deform_ps_roi_pool": Case(
        lambda x, offsets: ops.deform_ps_roi_pool(
            x, [[1, 1, 1, 1]], offsets, 1, sampling_ratio=1, offset_scale=1.0
        ),
        [5.25],
        _BETWEEN_5_AND_6,
        {"offsets": ([[[[0.75, 0.5]]]], [1, 4])},
    ),
    # One tap, moved from (0, 0). These offsets are (y, x).
    "deform_conv2d": Case(
        lambda x, offsets, mask, filters: ops.deform_conv2d(
            x, offsets, filters * tf.eye(_CHANNELS)[None, None], mask, strides=4
        ),
        [5.25],
        _BETWEEN_5_AND_6,
        {
            "offsets": ([[[[1, 1.25]]]], [4, 1]),
            "mask": ([[[[0.5]]]], 10.5),
            "filters": (2.0, 2.625),
        },
    ),
    "deform_im2col": Case(
        lambda x, offsets, mask: ops.deform_im2col(x, offsets, 1, mask, strides=4),
        [10.5],
        {5: 1.5, 6: 0.5},
        {"offsets": ([[[[1, 1.25]]]], [8, 2]), "mask": ([[[[2.0]]]], 5.25)},
    ),
}
