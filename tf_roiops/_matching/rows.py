"""Gathering by the indices that suppression and matching give."""

import math
import numbers

import numpy as np
import tensorflow as tf

from tf_roiops._core import tensors
from tf_roiops._core.sizes import checked, reshape, sizes, with_shape
from tf_roiops._core.tensors import TensorLike


def take_rows(
    values: TensorLike, indices: TensorLike, *, fill_value: float = 0, name: str | None = None
) -> tf.Tensor:
    """Gathers rows by the indices of `nms`, `linear_assignment` or `match_boxes`.

    A negative index gives `fill_value`, eagerly, under XLA and in exported files alike. Gradients
    reach `values`.

    Args:
        values: `[..., M, more...]`, of numbers or booleans. M may be 0.
        indices: Integers `[..., K]`, with the same leading axes. Each is negative, or below M.
        fill_value: What a negative index gives, as a number of the values' type.
        name: A name for the ops.

    Returns:
        `[..., K, more...]`, in the type of `values`.

    Examples:
        >>> take_rows([[10, 20, 30]], [[2, -1]], fill_value=7).numpy().tolist()
        [[30, 7]]
    """
    with tensors.reading_arguments("TakeRows"):
        table = tensors.dense("values", values)
        (given,) = tensors.indices("indices", [] if indices is None else indices)
    axes, rank = given.shape.rank, table.shape.rank
    if axes is None or rank is None:
        raise ValueError("values and indices need known ranks. Give them with tf.ensure_shape.")
    if not 0 < axes <= rank or not table.shape[: axes - 1].is_compatible_with(given.shape[:-1]):
        raise ValueError(
            "values must have shape [..., M, more...] for indices of shape [..., K], with the same "
            f"leading axes, got values {table.shape} and indices {given.shape}."
        )
    filler = _filler(fill_value, table.dtype)
    with tf.name_scope(name or "take_rows"):
        *leading, length = sizes(table, rank)[:axes]
        count, more = sizes(given, axes)[-1], sizes(table, rank)[axes:]
        # On a GPU, TensorFlow does all int32 arithmetic on the host, and int64 on the device.
        wide, most = (tf.cast(x, tf.int64) for x in (given, length))
        wide = with_shape("indices", wide, [*leading, count])
        is_within = wide < most
        wide = checked(
            wide, tf.reduce_all(is_within), "indices must be below the rows of values,", most
        )
        is_real, tables = (wide >= 0) & is_within, math.prod(leading)
        starts = tf.reshape(tf.range(tf.cast(tables, tf.int64)) * most, [*leading, 1])
        flat = reshape(table, [tables * length, *more])
        if not flat.shape[0]:  # A negative index reads row 0, which must exist.
            flat = tf.concat([flat, tf.fill([1, *more], filler)], 0)
        chosen = tf.gather(flat, tf.reshape((starts + wide) * tf.cast(is_real, tf.int64), [-1]))
        is_real = tf.reshape(is_real, [-1, *[1] * len(more)])
        return reshape(tf.where(is_real, chosen, filler), [*leading, count, *more])


def _filler(value: float, dtype: tf.DType) -> tf.Tensor:
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"fill_value must be a Python or NumPy number, got {value!r}.")
    if not dtype.is_floating:
        least, most = (0, 1) if dtype.is_bool else (dtype.min, dtype.max)
        if not least <= value <= most or value % 1:
            raise ValueError(f"fill_value must be a number that {dtype.name} holds, got {value}.")
    return tf.constant(np.array(value).astype(dtype.as_numpy_dtype))
