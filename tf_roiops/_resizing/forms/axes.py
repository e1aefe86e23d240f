"""Which pixels each output reads along one axis, in stock ops: see cc/resizing/core/axis.h."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._tensorflow.sizes import at_least, sizes

_LOBES = {"bilinear": 1, "bicubic": 2, "lanczos": 3}


@dataclasses.dataclass(frozen=True)
class Axis:
    mode: str
    align_corners: bool
    antialias: bool
    inputs: Size
    outputs: Size
    # None if the sizes decide how far apart the outputs lie.
    factor: float | None

    @property
    def is_known(self) -> bool:
        """Whether both sizes are known while tracing."""
        return not (tf.is_tensor(self.inputs) or tf.is_tensor(self.outputs))

    @property
    def ignores_factor_at_same_size(self) -> bool:
        return self.mode == "bilinear" or self.antialias

    @property
    def is_unchanged(self) -> bool:
        """False if that is not known while tracing."""
        if self.factor == 1:
            return True
        if not self.is_known or self.inputs != self.outputs:
            return False
        return self.factor is None or self.ignores_factor_at_same_size

    def step(self, dtype: tf.DType) -> tf.Tensor:
        """Returns the distance between outputs, in input pixels."""
        if self.factor is None:
            ends = int(self.align_corners)
            above, below = at_least(self.inputs - ends, 0), at_least(self.outputs - ends, 1)
            if tf.is_tensor(above):
                # The graph optimiser would multiply by a constant's reciprocal, which moves ties.
                below = tf.minimum(below, below + above)
            return tf.cast(above, dtype) / tf.cast(below, dtype)
        step = tf.constant(1 / self.factor, dtype)
        if self.ignores_factor_at_same_size:
            return tf.where(tf.equal(self.inputs, self.outputs), tf.ones_like(step), step)
        return step

    def nearest(self) -> tf.Tensor:
        """For the two nearest modes. Returns the pixel that each output copies."""
        outputs = tf.cast(tf.range(self.outputs), tf.float32) + 0.5 * (self.mode == "nearest-exact")
        return self._clamped(tf.cast(outputs * self.step(tf.float32), tf.int32))

    def taps(self, dtype: tf.DType) -> tuple[tf.Tensor, tf.Tensor]:
        """For the other modes. Returns pixels on the map and their weights: `[taps, outputs]`."""
        if self.mode == "area":
            return self._area(dtype)
        step, outputs = self.step(dtype), tf.cast(tf.range(self.outputs), dtype)
        positions = outputs * step if self.align_corners else (outputs + 0.5) * step - 0.5
        lobes = _LOBES[self.mode]
        if not self.antialias:
            pixels = tf.floor(positions) + _column(2 * lobes, dtype) - (lobes - 1)
            return self._clamped(tf.cast(pixels, tf.int32)), self._kernel(pixels - positions)
        widening = tf.maximum(step, 1)
        count = tf.cast(tf.math.ceil(2 * lobes * widening), tf.int32)
        pixels = tf.floor(positions - lobes * widening) + 1 + _column(count, dtype)
        whole = tf.cast(pixels, tf.int32)
        on_map = self._clamped(whole)
        weights = self._kernel((pixels - positions) / widening)
        weights *= tf.cast(tf.equal(whole, on_map), dtype)
        # Only a map with no pixels has a total of 0.
        return on_map, weights / tf.maximum(tf.reduce_sum(weights, 0), 1e-4)

    def _area(self, dtype: tf.DType) -> tuple[tf.Tensor, tf.Tensor]:
        inputs, outputs = at_least(self.inputs, 1), at_least(self.outputs, 1)
        edges, is_inside_pixel = _product_over(tf.range(self.outputs + 1), inputs, outputs)
        first = edges[:-1]
        counts = edges[1:] + is_inside_pixel[1:] - first
        steps = _column((inputs + 2 * outputs - 2) // outputs, tf.int32)
        return self._clamped(first + steps), tf.cast(steps < counts, dtype) / tf.cast(counts, dtype)

    def _clamped(self, pixels: tf.Tensor) -> tf.Tensor:
        return tf.maximum(tf.minimum(pixels, self.inputs - 1), 0)

    def _kernel(self, offsets: tf.Tensor) -> tf.Tensor:
        distance = abs(offsets)
        if self.mode == "bilinear":
            return tf.maximum(1 - distance, 0)
        if self.mode == "bicubic":
            a = -0.5 if self.antialias else -0.75
            near, far = tf.minimum(distance, 1), tf.minimum(tf.maximum(distance, 1), 2)
            # Each piece is 0 at the ends of the other's range.
            return ((a + 2) * near - (a + 3)) * near * near + 1 + (far - 1) * (far - 2) ** 2 * a
        angle = tf.maximum(distance, 1e-9) * math.pi
        is_lobe = (distance < 3) & (tf.not_equal(distance, tf.floor(distance)) | (distance < 1))
        return (
            tf.cast(is_lobe, angle.dtype)
            * (tf.sin(angle) / angle)
            * (tf.sin(angle / 3) * 3 / angle)
        )


def _product_over(a: tf.Tensor, b: Size, c: Size) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `a * b // c`, and 1 where that leaves a remainder.

    The product may need 64 bits, which LiteRT cannot divide. So this corrects an estimate.
    """
    ratio = tf.cast(b, tf.float32) / tf.cast(c, tf.float32)
    nearest = tf.cast(tf.cast(a, tf.float32) * ratio + 0.5, tf.int32)
    wide_a, wide_b, wide_c, wide = (tf.cast(x, tf.int64) for x in (a, b, c, nearest))
    rest = tf.cast(wide_a * wide_b - wide * wide_c, tf.int32)
    return nearest - tf.cast(rest < 0, tf.int32), tf.minimum(abs(rest), 1)


def _column(count: Size, dtype: tf.DType) -> tf.Tensor:
    return tf.expand_dims(tf.cast(tf.range(count), dtype), 1)


def _scaled_in_float64(side: tf.Tensor, factor: float) -> tf.Tensor:
    return tf.cast(tf.cast(side, tf.float64) * factor, tf.int32)


def read(
    features: tf.Tensor,
    canvas: Sequence[tf.Tensor],
    scale_factors: Sequence[str],
    scaled: Callable[[tf.Tensor, float], tf.Tensor] = _scaled_in_float64,
    **rule: bool | str,
) -> list[Axis]:
    """Takes the op's inputs and attributes, and returns the axes between batch and channels."""
    rank = features.shape.rank or (canvas[0].shape.rank + 1 if canvas else None)
    if rank is None:
        raise ValueError("features must have a known rank here. Give it one with tf.ensure_shape.")
    sides = sizes(features, rank)[1:-1]
    factors: list[float | None] = [None] * len(sides)
    if canvas:
        outputs = sizes(canvas[0], rank - 1)[:-1]
    else:
        given = list(map(float, scale_factors)) * (len(sides) // len(scale_factors))
        outputs = [_scaled(*pair, scaled) for pair in zip(sides, given, strict=True)]
        if not rule["align_corners"] and rule["mode"] != "area":
            factors = list(given)
    mode, flags = str(rule["mode"]), (bool(rule["align_corners"]), bool(rule["antialias"]))
    return [Axis(mode, *flags, *axis) for axis in zip(sides, outputs, factors, strict=True)]


def _scaled(side: Size, factor: float, in_general: Callable[[tf.Tensor, float], tf.Tensor]) -> Size:
    if not tf.is_tensor(side):
        return int(side * factor)
    above, below = factor.as_integer_ratio()
    return side * above // below if max(above, below) <= 256 else in_general(side, factor)
