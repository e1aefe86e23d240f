"""Reads maps at whole and fractional positions. Results add an axis of channels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._tensorflow.sizes import reshape_keeping_zeros, sizes
from tf_roiops._tensorflow.twins import PURPOSE, Purpose, chunks
from tf_roiops._tensorflow.twins.selection import is_within, select


class View(NamedTuple):
    """Where in a `Table` the map of each position lies."""

    first_row: tf.Tensor
    height: tf.Tensor
    width: tf.Tensor


class Corners(NamedTuple):
    """The pixels that are summed for each position, along a new first axis: as a rule, four."""

    rows: tf.Tensor
    weights: tf.Tensor

    def split(self, parts: int, axis: int) -> list["Corners"]:
        return list(map(Corners, *(tf.split(x, parts, axis) for x in self)))


class Table:
    """All the pixels of some maps, as rows after a row of zeros.

    Whatever is outside or padding reads that row. Weighing a real pixel by 0 instead would let its
    NaN spread. A pixel takes one row for each of `cells` interleaved sets of channels, and
    each of `groups` runs within it.
    """

    def __init__(self, maps: Sequence[tf.Tensor], cells: int = 1, groups: Size = 1) -> None:
        self.dtype = maps[0].dtype
        self.rows_per_pixel = cells * groups
        self.first_rows: list[Size] = []
        channels = sizes(maps[0], 4)[3] // cells
        self.depth = channels // groups
        blocks, row = [], 1
        for level in maps:
            pixels = math.prod(sizes(level, 4)[:3])
            if cells > 1:
                level = tf.transpose(
                    reshape_keeping_zeros(level, [pixels, channels, cells]), [0, 2, 1]
                )
            blocks.append(reshape_keeping_zeros(level, [pixels * self.rows_per_pixel, self.depth]))
            self.first_rows.append(row)
            row += pixels * self.rows_per_pixel
        self.size = row
        self._rows = after_a_row_of_zeros(*blocks)

    def pixels(self, view: View, y: tf.Tensor, x: tf.Tensor, live: tf.Tensor) -> tf.Tensor:
        """Reads whole positions, or zeros where not `live`."""
        return self._read(self._row_of(view, y, x) * tf.cast(live, tf.int32))

    def locate(
        self,
        view: View,
        y: tf.Tensor,
        x: tf.Tensor,
        live: tf.Tensor,
        *,
        clamp: bool,
        factor: tf.Tensor | None = None,
        keep_infinity: bool = False,
    ) -> Corners:
        """There are zeros around the map, unless positions `clamp` to it."""
        rows, row_weights, row_live = self._corners(y, view.height, live, clamp, [0, 0, 1, 1])
        columns, column_weights, column_live = self._corners(
            x, view.width, live, clamp, [0, 1, 0, 1]
        )
        read, weights = (
            tf.cast(live, tf.int32) * row_live * column_live,
            row_weights * column_weights,
        )
        if keep_infinity:
            read *= tf.cast(weights > 0, tf.int32)
        if factor is not None:
            weights *= factor
        return Corners(self._row_of(view, rows, columns) * read, weights)

    def weigh(self, corners: Corners) -> tf.Tensor:
        return self._read(corners.rows) * tf.expand_dims(corners.weights, -1)

    def blend(self, corners: Corners) -> tf.Tensor:
        # With reduce_sum here, a gradient tape would keep the products in memory.
        return tf.squeeze(tf.add_n(tf.split(self.weigh(corners), 4)), 0)

    def sum_over(self, corners: Sequence[Corners], points: Size) -> tf.Tensor:
        """Takes each corner apart, and also sums over a second axis of `points`, unless it is 1."""
        total = None
        for each in corners:
            # Without the dependency, TensorFlow may gather every corner before it adds any.
            with tf.control_dependencies([] if total is None else [total]):
                products = self.weigh(each)
            term = products if (points == 1) is True else tf.reduce_sum(products, 1)
            total = term if total is None else total + term
        return total

    def divided(self, sums: tf.Tensor, divisor: tf.Tensor, flaw: tf.Tensor) -> tf.Tensor:
        """Returns `sums / divisor + flaw`, where `flaw` is 0 or NaN."""
        return sums / divisor + flaw

    def _row_of(self, view: View, y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
        pixel = tf.cast(y, tf.int32) * tf.cast(view.width, tf.int32) + tf.cast(x, tf.int32)
        return view.first_row + pixel * self.rows_per_pixel

    def _read(self, rows: tf.Tensor) -> tf.Tensor:
        return read_rows(self._rows, rows)

    def _corners(
        self, position: tf.Tensor, size: tf.Tensor, live: tf.Tensor, clamp: bool, steps: list[int]
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns, along one axis, each corner's pixel, its weight and whether it is on the map."""
        position = select(live, position)
        if clamp:
            position = self._clamped(position, size - 1)
        low = tf.stop_gradient(tf.floor(position))
        step = tf.constant(steps, position.dtype, [4] + [1] * position.shape.rank)
        pixel = low + step
        return pixel, (1 - step) + (2 * step - 1) * (position - low), is_within(pixel, size)

    def _clamped(self, position: tf.Tensor, last: tf.Tensor) -> tf.Tensor:
        """The gradient at each end is the slope to its right, which is 0 at the last pixel."""
        return tf.where(position < last, tf.maximum(position, 0), last)


class DerivativeTable(Table):
    """Holds no split: see `after_a_row_of_zeros`."""

    def blend(self, corners: Corners) -> tf.Tensor:
        return tf.reduce_sum(self.weigh(corners), 0)


class LiteRtTable(Table):
    """Has no gradients, and gathers all corners at once, in chunks."""

    def blend(self, corners: Corners) -> tf.Tensor:
        return reshape_keeping_zeros(
            self._in_chunks(corners, 1), [*sizes(corners.rows)[1:], self.depth]
        )

    def sum_over(self, corners: Sequence[Corners], points: Size) -> tf.Tensor:
        return self._in_chunks(Corners(*map(tf.stack, zip(*corners, strict=True))), points)

    def divided(self, sums: tf.Tensor, divisor: tf.Tensor, flaw: tf.Tensor) -> tf.Tensor:
        return sums * (1 / divisor + flaw)  # In one pass. A gradient would carry NaN into the map.

    def _in_chunks(self, corners: Corners, points: Size) -> tf.Tensor:
        rows, weights = (tf.reshape(x, [x.shape[0], -1]) for x in corners)
        return chunks.weighted_sums(self._rows, rows, weights, points)

    def _clamped(self, position: tf.Tensor, last: tf.Tensor) -> tf.Tensor:
        return tf.minimum(tf.maximum(position, 0), last)


def table_of(maps: Sequence[tf.Tensor], cells: int = 1, groups: Size = 1) -> Table:
    """Returns the kind of table that suits what the twin is being traced for."""
    kinds = {Purpose.DERIVATIVES: DerivativeTable, Purpose.LITERT: LiteRtTable}
    return kinds.get(PURPOSE.get(), Table)(maps, cells, groups)


def read_rows(table: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """As tf.gather, whose gradient is sparse and would keep every sample's share to the end."""
    if PURPOSE.get() is Purpose.LITERT:  # Its GPU delegates take only indices of one axis.
        shape = [*sizes(rows), sizes(table, 2)[1]]
        return reshape_keeping_zeros(tf.gather(table, tf.reshape(rows, [-1])), shape)
    if table.shape[1] == 0:
        return tf.gather(table, rows)  # GatherNd refuses an empty table.
    return tf.gather_nd(table, tf.expand_dims(rows, -1))


def after_a_row_of_zeros(*blocks: tf.Tensor) -> tf.Tensor:
    count, depth = sizes(blocks[0], 2)
    if PURPOSE.get() is not Purpose.DERIVATIVES or len(blocks) > 1:
        return tf.concat([tf.zeros([1, depth], blocks[0].dtype), *blocks], 0)
    # Under XLA, the second derivative of a concat, split or pad is an op that has no third.
    (rows,) = blocks
    return tf.raw_ops.StridedSliceGrad(
        shape=[count + 1, depth], begin=[1], end=[0], strides=[1], dy=rows, end_mask=1
    )
