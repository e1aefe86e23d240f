"""Where the samples of each bin lie, as in cc/boxes/core/bins.h, and their sum or maximum.

Tensors are `[K, positions]`, or `[K, 1]` if the same for a whole box. A position is a bin, or a bin
and a class. Samples are visited one at a time, so memory does not grow with their number.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roiops._core.sizes import Size, divide, sizes
from tf_roiops._core.twins import FOR_DERIVATIVES
from tf_roiops._core.twins.selection import larger, select

# Up to this many samples in a bin, a fixed ratio gives a graph without a loop.
_MAX_UNROLLED = 16


class Comb(NamedTuple):
    """The evenly spaced samples of each bin along one axis."""

    origin: tf.Tensor
    length: tf.Tensor
    divisions: tf.Tensor
    count: tf.Tensor
    # Samples before this one are off the map.
    first: tf.Tensor

    def position(self, sample: tf.Tensor, phase: float) -> tf.Tensor:
        return self.origin + (sample + phase) * self.length / self.divisions


class Axis(NamedTuple):
    comb: Comb
    # How many samples, from the first, any bin of a box needs: an int, or a column of them.
    steps: Any


def bin_size(extent: tf.Tensor, bins: int, good: tf.Tensor) -> tf.Tensor:
    # Graph optimisers multiply by the reciprocal of a constant divisor. That is an ulp off, which
    # moves a bin's edge by a pixel, so the divisor is made to depend on the boxes.
    return extent / tf.where(good, tf.constant(bins, extent.dtype), 1)


def sampled_axis(
    origin: tf.Tensor, length: tf.Tensor, ratio: int, good: tf.Tensor, low: Any, high: Any
) -> Axis:
    """Spreads `ratio` samples over each bin, or one to a pixel. Those in [low, high] matter."""
    if ratio > 0:
        count = tf.cast(good, origin.dtype) * ratio
        return Axis(Comb(origin, length, tf.maximum(count, 1), count, tf.zeros_like(count)), ratio)
    count = select(good, tf.maximum(tf.math.ceil(length), 0))
    divisions = tf.maximum(count, 1)
    # Skipping bounds the time by the map's size. Two spare samples at each end cover rounding, and
    # leave one that is outside to take part in a maximum. Several samples are over 0.5 apart.
    spacing = tf.maximum(length / divisions, 0.5)
    first = tf.minimum(tf.maximum(tf.floor((low - origin) / spacing) - 2, 0), divisions - 1)
    end = tf.minimum(tf.math.ceil((high - origin) / spacing) + 3, count)
    return Axis(Comb(origin, length, divisions, count, first), _most(end - first))


def pixel_axis(begin: tf.Tensor, end: tf.Tensor, limit: tf.Tensor, good: tf.Tensor) -> Axis:
    """Puts a sample on each pixel of [begin, end), with both held in [0, limit]."""
    begin, end = (tf.maximum(tf.minimum(edge, limit), 0) for edge in (begin, end))
    count, one = select(good, tf.maximum(end - begin, 0)), tf.ones_like(limit)
    return Axis(Comb(begin, one, one, count, tf.zeros_like(limit)), _most(count))


def _most(counts: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.maximum(tf.reduce_max(counts, 1, keepdims=True), 1), tf.int32)


def reduce_samples(
    read: Callable[[Any, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor],
    per_box: Any,
    y: Axis,
    x: Axis,
    depth: Size,
    *,
    phase: float,
    maximum: bool,
) -> tf.Tensor:
    """Returns the sum or the first maximum of `read(per_box, y, x, live)` over each bin."""

    def visit(
        so_far: tf.Tensor | None, tensors: Any, steps: Any, earlier: tf.Tensor | None = None
    ) -> tf.Tensor:
        rest, *combs = tensors
        positions, live = [], []
        for comb, step in zip(combs, steps, strict=True):
            sample = comb.first + step
            if maximum:  # A bin that has run out repeats its last sample, which changes nothing.
                sample = tf.minimum(sample, tf.maximum(comb.count - 1, 0))
            positions.append(comb.position(sample, phase))
            live.append(sample < comb.count)
        value = read(rest, positions[0], positions[1], live[0] & live[1])
        if so_far is None:
            return value
        if earlier is not None:
            # A new box's maximum starts from its first sample, which then ties with itself.
            fresh = value[earlier:]
            so_far = tf.concat(
                [so_far, tf.stop_gradient(fresh) if maximum else tf.zeros_like(fresh)], 0
            )
        # Samples come last to first, so a tie goes to the newcomer.
        return larger(value, so_far) if maximum else so_far + value

    tensors = per_box, y.comb, x.comb
    if (depth == 0) is True:  # There is nothing to add up, and the loop cannot scatter nothing.
        return visit(None, tensors, (0, 0))
    if FOR_DERIVATIVES.get():  # Only sums with fixed ratios have those.
        return _in_one_read(visit, tensors, y, x, depth)
    if tf.is_tensor(y.steps) or tf.is_tensor(x.steps) or y.steps * x.steps > _MAX_UNROLLED:
        return _loop(visit, tensors, y, x, depth)
    result = None
    for step in reversed(range(y.steps * x.steps)):
        # Without the dependency, TensorFlow may gather every sample before it adds any.
        with tf.control_dependencies([] if result is None else [result]):
            result = visit(result, tensors, divide(step, x.steps))
    return result


def _in_one_read(
    visit: Callable[..., tf.Tensor], tensors: Any, y: Axis, x: Axis, depth: Size
) -> tf.Tensor:
    """Makes each sample of a box a box of its own, and adds those up: more memory, but no loop."""
    count, positions = sizes(y.comb.origin, 2)
    samples = y.steps * x.steps
    box, sample = divide(tf.range(count * samples), samples)
    steps = [tf.cast(step[:, None], y.comb.origin.dtype) for step in divide(sample, x.steps)]
    rows = tf.nest.map_structure(lambda t: tf.gather_nd(t, box[:, None]), tensors)
    return tf.reduce_sum(
        tf.reshape(visit(None, rows, steps), [count, samples, positions, depth]), 1
    )


def _loop(
    visit: Callable[..., tf.Tensor], tensors: Any, y: Axis, x: Axis, depth: Size
) -> tf.Tensor:
    """Counts down through the samples. Boxes join as their own last sample comes up, largest first.

    So the work is the sum of what the boxes need, where a fixed shape would make every box pay for
    the largest.
    """
    count, positions = sizes(y.comb.origin, 2)
    dtype = y.comb.origin.dtype
    columns = x.steps + tf.zeros([count, 1], tf.int32)
    needed, order = tf.math.top_k(tf.squeeze(y.steps * columns, 1), count)
    ordered = tf.nest.map_structure(lambda t: tf.gather(t, order), (tensors, columns))

    def body(left: tf.Tensor, so_far: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        joined = tf.reduce_sum(tf.cast(needed >= left, tf.int32))
        part, columns = tf.nest.map_structure(lambda t: t[:joined], ordered)
        steps = [tf.cast(step, dtype) for step in divide(left - 1, columns)]
        # Not the length of `so_far`, which graph optimisers take for that of the first pass.
        earlier = tf.reduce_sum(tf.cast(needed > left, tf.int32))
        return left - 1, visit(so_far, part, steps, earlier)

    # One pass even without boxes, so that the features get a gradient of zeros and not None.
    longest = tf.reduce_max(tf.concat([needed, [1]], 0))
    nothing = tf.zeros([0, positions, depth], dtype)
    _, result = tf.while_loop(
        lambda left, _: left > 0,
        body,
        (longest, nothing),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, *nothing.shape[1:]])),
        parallel_iterations=1,
    )
    return tf.scatter_nd(tf.expand_dims(order, 1), result, [count, positions, depth])
