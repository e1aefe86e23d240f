"""Correlation in stock ops: a slice of the padded second map for each displacement."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_roiops._core.stock import Size
from tf_roiops._tensorflow.sizes import at_least, checked, reshape_keeping_zeros, sizes, with_shape

# Each displacement is several nodes of the graph. FlowNet has 441.
MOST_DISPLACEMENTS = 4096


class _Search(NamedTuple):
    """The displacements along one axis of a map, in pixels."""

    size: Size
    shifts: Sequence[int]

    @classmethod
    def of(cls, size: Size, before: int, after: int, dilation: int) -> "_Search":
        return cls(size, range(-before * dilation, after * dilation + 1, dilation))

    def _within_reach(self, shift: int) -> Size:
        """A longer shift than the map's size reads only padding too, and would need more of it."""
        length = -at_least(-self.size, -abs(shift)) if shift else 0
        return length if shift > 0 else -length

    @property
    def padding(self) -> list[Size]:
        return [-self._within_reach(self.shifts[0]), self._within_reach(self.shifts[-1])]

    def shifted(self, axis: int, gathers: bool) -> list[Callable[[tf.Tensor], tf.Tensor]]:
        """Returns a function for each shift, which cuts the map's size out of the padded map."""
        first = self.padding[0]
        starts = [first + self._within_reach(shift) for shift in self.shifts]
        if gathers and tf.is_tensor(self.size):
            pixels = tf.range(self.size)
            return [functools.partial(tf.gather, indices=pixels + x, axis=axis) for x in starts]
        before = [slice(None)] * axis
        return [operator.itemgetter((*before, slice(x, x + self.size))) for x in starts]

    def on_map(self, steps: NDArray[np.int64]) -> tf.Tensor:
        """Returns `[size, len(steps)]`: whether each pixel's partner at each step exists."""
        partners = tf.range(self.size)[:, None] + np.array(self.shifts, np.int32)[steps]
        return (partners >= 0) & (partners < self.size)


def correlation(
    features1: tf.Tensor,
    features2: tf.Tensor,
    radius: Sequence[int],
    dilation: Sequence[int],
    groups: int,
    reduction: str,
    gathers: bool = False,
) -> tf.Tensor:
    shape = batch, height, width, channels = sizes(features1, 4)
    up, down, left, right = radius
    y, x = _Search.of(height, up, down, dilation[0]), _Search.of(width, left, right, dilation[1])
    window = len(y.shifts) * len(x.shifts)
    if window > MOST_DISPLACEMENTS:
        raise ValueError(
            f"correlation: a portable graph or an exported file may have at most "
            f"{MOST_DISPLACEMENTS} displacements, but radius gives {len(y.shifts)} x "
            f"{len(x.shifts)}. Search a coarser map, or use a smaller radius with a dilation."
        )
    depth = channels // groups
    message = "features1 has", channels, f"channels, which is not a multiple of groups={groups}"
    features1 = checked(features1, depth * groups == channels, *message)
    padded = tf.pad(
        with_shape("features2", features2, shape), [[0, 0], y.padding, x.padding, [0, 0]]
    )

    runs, columns, sums = [batch * height * width * groups, depth], x.shifted(2, gathers), []
    for rows in y.shifted(1, gathers):
        band = rows(padded)
        sums += [
            tf.reduce_sum(reshape_keeping_zeros(features1 * own(band), runs), 1) for own in columns
        ]
    volume = reshape_keeping_zeros(tf.stack(sums, 1), [batch, height, width, groups * window])
    if reduction == "mean":
        volume /= tf.cast(at_least(depth, 1), volume.dtype)
    i, j = np.divmod(np.arange(groups * window) % window, len(x.shifts))
    # The padding alone would give NaN beside an infinity.
    on_map = tf.expand_dims(y.on_map(i), 1) & x.on_map(j)
    return tf.where(on_map, volume, tf.zeros([], volume.dtype))


def for_onnx(opset: int, **arguments: Any) -> tf.Tensor:
    """tf2onnx writes a dozen nodes for a slice of unknown size, and one for a gather."""
    return correlation(**arguments, gathers=True)
