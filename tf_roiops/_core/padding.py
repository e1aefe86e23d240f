"""The one rule for a padded batch: `boxes_per_image` counts the real rows of each image."""

import itertools
from typing import Any

import tensorflow as tf

from tf_roiops._core import tensors
from tf_roiops._core.sizes import at_least, checked, sizes
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.twins.selection import nan_unless


def real_rows(counts: TensorLike, rows: tf.Tensor, trailing: int, name: str) -> tf.Tensor:
    """Takes `[..., N]` and `trailing` more axes. Returns `[..., N]`: whether each row is real."""
    (given,) = tensors.indices("boxes_per_image", counts)
    rank = rows.shape.rank
    if rank is None:
        raise ValueError(
            f"With boxes_per_image, {name} needs a known rank. Give it one with tf.ensure_shape."
        )
    if rank <= trailing or not given.shape.is_compatible_with(rows.shape[: rank - trailing - 1]):
        raise ValueError(
            f"boxes_per_image must have one count for each image of {name} {rows.shape}, got shape "
            f"{given.shape}."
        )
    *leading, length = sizes(rows, rank)[: rank - trailing]
    # On a GPU, TensorFlow does all int32 arithmetic on the host, and int64 on the device.
    wide, most = tf.reshape(tf.cast(given, tf.int64), leading), tf.cast(length, tf.int64)
    fits = tf.reduce_all((wide >= 0) & (wide <= most))
    wide = checked(
        wide, fits, f"boxes_per_image must be from 0 to the rows of {name},", most, "got", given
    )
    return tf.range(most) < tf.expand_dims(wide, -1)


def filled(rows: tf.Tensor, is_real: tf.Tensor, filler: Any = 0) -> tf.Tensor:
    """Replaces the rows of padding, whatever they hold. They get no gradient."""
    for _ in range(rows.shape.rank - is_real.shape.rank):
        is_real = tf.expand_dims(is_real, -1)
    return tf.where(is_real, rows, tf.cast(filler, rows.dtype))


def zeroed(boxes: tf.Tensor, counts: TensorLike | None, name: str) -> tf.Tensor:
    """Makes the padding of `[..., N, columns]` boxes that have no area."""
    return boxes if counts is None else filled(boxes, real_rows(counts, boxes, 1, name))


def is_list_of_arrays(value: Any, rank: int) -> bool:
    """Tells a list with an array for each image from a nested list that spells out one array."""
    if not isinstance(value, list | tuple):
        return False
    shapes = (tf.TensorShape(item.shape) for item in value if hasattr(item, "shape"))
    return any(shape.rank is None or shape.rank >= rank or shape == [0] for shape in shapes)


def refuse_counts_beside_ragged(*given: TensorLike | None, names: str) -> None:
    if any(x is not None for x in given):
        raise ValueError(
            "Ragged boxes and lists of boxes already say which image each box belongs to: "
            f"leave out {names}."
        )


def dense_rows(ragged: tf.RaggedTensor, columns: int | None = None) -> tf.Tensor:
    rows = ragged.values
    if not isinstance(rows, tf.RaggedTensor):
        return rows
    # tf.ragged.constant makes every dimension ragged unless told otherwise. XLA has no kernel for
    # to_tensor, so the sizes are worked out from how many rows each level has.
    flat = sizes(rows.flat_values, rows.flat_values.shape.rank)
    counts = [*(sizes(splits, 1)[0] - 1 for splits in rows.nested_row_splits), flat[0]]
    widths = [columns or inner // at_least(outer, 1) for outer, inner in itertools.pairwise(counts)]
    even = tf.reduce_all(
        [
            tf.reduce_all(tf.equal(lengths, tf.cast(width, lengths.dtype)))
            for lengths, width in zip(rows.nested_row_lengths(), widths, strict=True)
        ]
    )
    message = "Boxes, and what goes with them, may be ragged only in the number of boxes per image"
    return tf.reshape(
        refused_unless(even, rows.flat_values, message), [counts[0], *widths, *flat[1:]]
    )


def refused_unless(holds: tf.Tensor, values: tf.Tensor, message: str) -> tf.Tensor:
    """XLA drops assertions, so there the values become ones that no op takes in silence."""
    with tf.control_dependencies([tf.debugging.Assert(holds, [message])]):
        if values.dtype.is_floating:
            return values + nan_unless(holds, values.dtype)
        return tf.where(holds, tf.cast(values, tf.int64), 2**40)
