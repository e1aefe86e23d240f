"""Where the samples of each bin lie, as in cc/boxes/core/bins.h, and their sum or maximum.

Tensors are `[K, positions]`, or `[K, 1]` if the same for a whole box. A position is a bin, or a bin
and a class. Samples are visited one at a time, so memory does not grow with their number.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._tensorflow.sizes import divide, reshape_keeping_zeros, sizes
from tf_roiops._tensorflow.twins.selection import larger, select
from tf_roiops._tensorflow.twins.table import (
    Corners,
    DerivativeTable,
    LiteRtTable,
    Table,
    after_a_row_of_zeros,
    read_rows,
)

# Up to this many samples in a bin, a fixed ratio gives a graph without a loop.
_MAX_UNROLLED = 16
# A box with more samples in a bin than this may be cut into runs that are visited side by side.
_SHORTEST_RUN = 32
_NOT_UNDER_XLA = "under_XLA_give_a_sampling_ratio_from_1_to_4"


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
    start, reach = tf.stop_gradient(origin), tf.stop_gradient(length)
    count = select(good, tf.maximum(tf.math.ceil(reach), 0))
    divisions = tf.maximum(count, 1)
    # Samples off the map are skipped, so the map's size bounds the time. Two spare samples at each
    # end cover rounding, and leave one that is off the map to take part in a maximum. If a bin has
    # several samples they are more than 0.5 apart, so the floor on the spacing is safe.
    spacing = tf.maximum(reach / divisions, 0.5)
    first = tf.minimum(tf.maximum(tf.floor((low - start) / spacing) - 2, 0), divisions - 1)
    end = tf.minimum(tf.math.ceil((high - start) / spacing) + 3, count)
    return Axis(Comb(origin, length, divisions, count, first), _most(end - first))


def pixel_axis(begin: tf.Tensor, end: tf.Tensor, limit: tf.Tensor, good: tf.Tensor) -> Axis:
    """Puts a sample on each pixel of [begin, end), with both clamped to [0, limit]."""
    begin, end = (tf.maximum(tf.minimum(edge, limit), 0) for edge in (begin, end))
    count, one = select(good, tf.maximum(end - begin, 0)), tf.ones_like(limit)
    return Axis(Comb(begin, one, one, count, tf.zeros_like(limit)), _most(count))


def _most(counts: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.maximum(tf.reduce_max(counts, 1, keepdims=True), 1), tf.int32)


def reduce_samples(
    read: Callable[[Any, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor | Corners],
    per_box: Any,
    y: Axis,
    x: Axis,
    table: Table,
    *,
    phase: float,
    maximum: bool,
) -> tf.Tensor:
    """Returns the sum or the first maximum of `read(per_box, y, x, live)` over each bin.

    That gives values, or the corners to blend.
    """

    def find(tensors: Any, steps: Any) -> Any:
        rest, *combs = tensors
        positions, live = [], []
        for comb, step in zip(combs, steps, strict=True):
            sample = comb.first + step
            if maximum:  # A bin that has run out repeats its last sample, which changes nothing.
                sample = tf.minimum(sample, tf.maximum(comb.count - 1, 0))
            positions.append(comb.position(sample, phase))
            live.append(sample < comb.count)
        return read(rest, positions[0], positions[1], live[0] & live[1])

    def visit(
        so_far: tf.Tensor | None, tensors: Any, steps: Any, earlier: tf.Tensor | None = None
    ) -> tf.Tensor:
        found = find(tensors, steps)
        value = table.blend(found) if isinstance(found, Corners) else found
        if so_far is None:
            return value
        if earlier is not None:
            # A box that joins in this step has no result yet. Its maximum starts from this sample,
            # and its sum from 0.
            fresh = value[earlier:]
            so_far = tf.concat(
                [so_far, tf.stop_gradient(fresh) if maximum else tf.zeros_like(fresh)], 0
            )
        # Samples come last to first, so a tie goes to the newcomer.
        return larger(value, so_far) if maximum else so_far + value

    tensors, depth = (per_box, y.comb, x.comb), table.depth
    if (depth == 0) is True:  # There is nothing to add up, and the loop cannot scatter nothing.
        return visit(None, tensors, (0, 0))
    adaptive = tf.is_tensor(y.steps) or tf.is_tensor(x.steps)
    if isinstance(table, DerivativeTable) and not (adaptive or maximum):
        return _in_one_read(visit, tensors, y, x, depth)
    if adaptive or y.steps * x.steps > _MAX_UNROLLED:
        # A trace cannot tell that XLA will compile it, but XLA's error shows this name.
        with tf.name_scope(_NOT_UNDER_XLA):
            return _loop(visit, tensors, y, x, table, maximum)
    if isinstance(table, LiteRtTable) and not maximum:
        samples = [find(tensors, divide(step, x.steps)) for step in range(y.steps * x.steps)]
        return table.blend(Corners(*(tf.concat(parts, 0) for parts in zip(*samples, strict=True))))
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


class _Runs(NamedTuple):
    """Runs of consecutive samples. Those of one box are neighbours."""

    box: tf.Tensor
    first_sample: tf.Tensor
    length: tf.Tensor
    # For each run, how many later runs belong to the same box.
    following: tf.Tensor
    first_of_box: tf.Tensor


def _cut_into_runs(samples: tf.Tensor, room: tf.Tensor) -> _Runs:
    """Makes about `room` more runs than there are boxes, at most."""
    fair = tf.math.ceil(tf.reduce_sum(tf.cast(samples, tf.float32)) / tf.cast(room, tf.float32))
    longest = tf.maximum(tf.cast(fair, tf.int32), _SHORTEST_RUN)
    counts = (samples - 1) // longest + 1
    ends, total = tf.cumsum(counts), tf.reduce_sum(counts)
    box = tf.cumsum(tf.scatter_nd(ends[:, None], tf.ones_like(ends), [total + 1]))[:total]
    run = tf.range(total)
    first_sample = (run - tf.gather(ends - counts, box)) * longest
    length = tf.minimum(tf.gather(samples, box) - first_sample, longest)
    return _Runs(box, first_sample, length, tf.gather(ends, box) - 1 - run, ends - counts)


def _loop(
    visit: Callable[..., tf.Tensor], tensors: Any, y: Axis, x: Axis, table: Table, maximum: bool
) -> tf.Tensor:
    """Counts down through the samples. Runs join as their own last sample comes up, longest first.

    So the work is the sum of what the boxes need, where a fixed shape would make every box pay for
    the largest. The gradient of each pass is as large as the map, so large boxes are cut up until
    a pass reads about that much.
    """
    boxes, positions = sizes(y.comb.origin, 2)
    dtype = y.comb.origin.dtype
    columns = x.steps + tf.zeros([boxes, 1], tf.int32)
    runs = _cut_into_runs(tf.squeeze(y.steps * columns, 1), boxes + table.size // positions + 1)
    count = tf.size(runs.box)
    needed, order = tf.math.top_k(runs.length, count)
    box = tf.gather(runs.box, order)
    per_box = tf.nest.map_structure(lambda t: tf.gather(t, box), (tensors, columns))
    ordered = *per_box, tf.gather(runs.first_sample, order)[:, None]

    def body(left: tf.Tensor, so_far: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        joined = tf.reduce_sum(tf.cast(needed >= left, tf.int32))
        part, columns, first = tf.nest.map_structure(lambda t: t[:joined], ordered)
        steps = [tf.cast(step, dtype) for step in divide(first + left - 1, columns)]
        # This equals the length of `so_far`. But graph optimisers would replace that length by its
        # value in the first iteration, so it is counted afresh.
        earlier = tf.reduce_sum(tf.cast(needed > left, tf.int32))
        return left - 1, visit(so_far, part, steps, earlier)

    nothing = tf.zeros([0, positions, table.depth], dtype)
    # One pass even without boxes, so that the features get a gradient of zeros and not None.
    result = _repeat(lambda left: left > 0, body, _most_or_one(needed), nothing)
    rows = reshape_keeping_zeros(result, [count, positions * table.depth])
    rows = tf.scatter_nd(order[:, None], rows, [count, positions * table.depth])
    return reshape_keeping_zeros(_join(rows, runs, maximum), [boxes, positions, table.depth])


def _join(rows: tf.Tensor, runs: _Runs, maximum: bool) -> tf.Tensor:
    """Each pass doubles the number of runs that a row covers."""
    run = tf.range(tf.size(runs.box))

    def body(reach: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        partner = tf.where(reach <= runs.following, run + reach + 1, run + 1 if maximum else 0)
        later = read_rows(after_a_row_of_zeros(rows), partner)
        return 2 * reach, larger(rows, later) if maximum else rows + later

    most = _most_or_one(runs.following + 1)
    rows = _repeat(lambda reach: reach < most, body, tf.constant(1), rows)
    return tf.gather(rows, runs.first_of_box)


def _most_or_one(counts: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.concat([counts, [1]], 0))


def _repeat(
    holds: Callable[..., tf.Tensor], body: Callable[..., Any], counter: tf.Tensor, rows: tf.Tensor
) -> tf.Tensor:
    return tf.while_loop(
        lambda counter, _: holds(counter),
        body,
        (counter, rows),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, *rows.shape[1:]])),
        parallel_iterations=1,
    )[1]
