"""Reads boxes in any dense layout and finds each one's map, as cc/boxes/core/box.h does."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._tensorflow.sizes import checked, reshape_keeping_zeros, sizes, with_shape
from tf_roiops._tensorflow.twins.selection import is_finite, nan_unless, select
from tf_roiops._tensorflow.twins.table import Table, View, after_a_row_of_zeros, read_rows

_MAX_COORDINATE = 2.0**20
_PADDING, _BAD = -1, -2


def for_either_rank(twin: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    """The rank of the boxes picks their layout, so an unknown one is looked at on each run."""

    @functools.wraps(twin)
    def run(boxes: tf.Tensor, **others: Any) -> tf.Tensor:
        def with_rank(rank: int) -> tf.Tensor:
            return twin(boxes=tf.ensure_shape(boxes, [None] * rank), **others)

        if boxes.shape.rank is not None:
            return twin(boxes=boxes, **others)
        if others["box_indices"]:
            return with_rank(2)
        for per_box, trailing in (("levels", 0), ("offsets", 3)):
            if others.get(per_box) and others[per_box][0].shape.rank is not None:
                return with_rank(others[per_box][0].shape.rank - trailing + 1)
        return tf.cond(tf.rank(boxes) < 3, lambda: with_rank(2), lambda: with_rank(3))

    return run


class Boxes:
    """One row for each box. Those that are not `good` have zero coordinates and no samples.

    Converters and XLA drop assertions, so a bad box is reported as on a GPU: its row is NaN.
    """

    def __init__(
        self,
        maps: Sequence[tf.Tensor],
        scales: Sequence[float],
        boxes: tf.Tensor,
        box_indices: Sequence[tf.Tensor],
        boxes_per_image: Sequence[tf.Tensor],
        *,
        box_gradients: bool = False,
        columns: int = 4,
        choose_levels: Callable[["Boxes", tf.Tensor], tf.Tensor] | None = None,
    ) -> None:
        self.dtype = boxes.dtype
        images, _, _, channels = sizes(maps[0], 4)
        self.maps = [maps[0]] + [
            with_shape("features", level, [images, *sizes(level, 4)[1:3], channels])
            for level in maps[1:]
        ]
        *self.leading, _ = sizes(boxes)
        self.count = math.prod(self.leading)
        boxes = boxes if box_gradients else tf.stop_gradient(boxes)
        if len(self.leading) == 2:
            boxes = with_shape("boxes", boxes, [images, self.leading[1], columns])
            image = _images_of_batch(images, self.leading[1], boxes_per_image)
        elif box_indices or boxes_per_image:
            boxes = with_shape("boxes", boxes, [self.count, columns])
            image = (
                self.integers("box_indices", box_indices[0], images)
                if box_indices
                else _images_of_counts(images, self.count, boxes_per_image[0])
            )
        else:
            boxes, image = _split_index_column(boxes, images, columns)
        coordinates, image = (
            reshape_keeping_zeros(boxes, [self.count, columns]),
            reshape_keeping_zeros(image, [self.count, 1]),
        )

        level = choose_levels(self, coordinates) if choose_levels else tf.zeros_like(image)
        self.level = tf.minimum(tf.maximum(level, 0), len(maps) - 1)
        self.scale = self._of_level(tf.constant(scales, self.dtype))
        # Compares the ratio to the limit with 1. The limit itself, as a constant in the graph,
        # would spoil a quantizer's ranges.
        sound = _all(tf.abs(coordinates[:, :4] * self.scale) * (1 / _MAX_COORDINATE) <= 1)
        if columns > 4:
            sound &= is_finite(coordinates[:, 4:])
        sound &= (image >= 0) & (image < images) & tf.equal(level, self.level)
        self._nan_if_bad = nan_unless(sound | tf.equal(image, _PADDING), self.dtype)

        self._sides = [
            self._of_level(tf.stack([sizes(level, 4)[axis] for level in maps])) for axis in (1, 2)
        ]
        self.height, self.width = (tf.cast(side, self.dtype) for side in self._sides)
        self.good = sound & (self.height * self.width > 0)
        # Zeros that depend on the boxes. A converter cannot fold them into a constant, and so does
        # not store a table with a row for every box.
        self.zeros = tf.minimum(tf.cast(self.good, tf.int32), 0)
        self.image = tf.where(self.good, image, 0)
        self.coordinates = tf.split(select(self.good, coordinates), columns, axis=1)

    def integers(self, name: str, values: tf.Tensor, limit: Size) -> tf.Tensor:
        """Reads an argument that has an integer for each box, as a column."""
        return reshape_keeping_zeros(
            _narrow(with_shape(name, values, self.leading), limit), [self.count, 1]
        )

    def of_good(self, rows: tf.Tensor) -> tf.Tensor:
        """Zeroes the rows of the other boxes, whatever they hold, and leaves these as they are."""
        table = after_a_row_of_zeros(rows)
        return read_rows(table, tf.where(self.good[:, 0], tf.range(1, self.count + 1), 0))

    def view(self, table: Table) -> View:
        pixels = self.image * self._sides[0] * self._sides[1]
        of_map = tf.gather(tf.stack(table.first_rows), self.level + self.zeros)
        return View(of_map + pixels * table.rows_per_pixel, self.height, self.width)

    @property
    def flaw(self) -> tf.Tensor:
        """`[K, 1, 1]`: NaN for a bad box, and otherwise 0."""
        return tf.expand_dims(self._nan_if_bad, -1)

    def shaped(self, pooled: tf.Tensor, bins: Sequence[int], channels: Size) -> tf.Tensor:
        """Gives `[K, positions, depth]` the output's shape."""
        return reshape_keeping_zeros(pooled, [*self.leading, *bins, channels])

    def finish(self, pooled: tf.Tensor, bins: Sequence[int], channels: Size) -> tf.Tensor:
        return self.shaped(pooled + self.flaw, bins, channels)

    def _of_level(self, values: tf.Tensor) -> tf.Tensor:
        return tf.gather(values, self.level)


def _all(conditions: tf.Tensor) -> tf.Tensor:
    first, second, third, fourth = (conditions[:, column : column + 1] for column in range(4))
    return first & second & third & fourth


def _narrow(values: tf.Tensor, limit: Size) -> tf.Tensor:
    """Converts to int32 so that what is outside [-1, limit] stays outside, and does not wrap."""
    return tf.cast(
        tf.where((values >= -1) & (values <= tf.cast(limit, values.dtype)), values, _BAD), tf.int32
    )


def _images_of_batch(images: Size, rows: Size, boxes_per_image: Sequence[tf.Tensor]) -> tf.Tensor:
    image = tf.tile(tf.expand_dims(tf.range(images), 1), [1, rows])
    if not boxes_per_image:
        return image
    counts = _narrow(with_shape("boxes_per_image", boxes_per_image[0], [images]), rows)
    counts = tf.expand_dims(counts, 1)
    return tf.where(counts < 0, _BAD, tf.where(tf.range(rows) < counts, image, _PADDING))


def _images_of_counts(images: Size, total: Size, boxes_per_image: tf.Tensor) -> tf.Tensor:
    counts = _narrow(with_shape("boxes_per_image", boxes_per_image, [images]), total)
    ends = tf.cumsum(counts)
    misfits = tf.reduce_sum(tf.cast((counts < 0) | (ends > total), tf.int32))
    fit = tf.equal(misfits, 0) & tf.equal(tf.reduce_sum(counts), total)
    passed = tf.cast(tf.expand_dims(tf.range(total), 1) >= ends, tf.int32)
    return tf.where(fit, tf.reduce_sum(passed, 1), _BAD)


def _split_index_column(
    boxes: tf.Tensor, images: Size, columns: int
) -> tuple[tf.Tensor, tf.Tensor]:
    count, width = sizes(boxes, 2)
    has_index = width == columns + 1
    if has_index is not True:
        fits = has_index | ((width == columns) & ((images == 1) | (count == 0)))
        message = f"boxes must have shape [K, {columns + 1}], or [K, {columns}] for one image, got"
        boxes = checked(boxes, fits, message, tf.shape(boxes))
    # Converters drop the assertion above. Where it would have failed, the boxes count as bad.
    alone = tf.cast(tf.where(images == 1, 0, _BAD), boxes.dtype)
    index = tf.where(has_index, boxes[:, 0], alone)
    fits = tf.equal(index, tf.floor(index)) & (index >= -1) & (index < tf.cast(images, index.dtype))
    return boxes[:, -columns:], tf.cast(select(fits, index, _BAD), tf.int32)
