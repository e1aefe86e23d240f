"""Gathering by the indices that suppression and matching give."""

import numbers

import numpy as np

from tf_roiops._core import padding
from tf_roiops._core.reading import Reader
from tf_roiops._core.shapes import is_float, is_integer, shape_of
from tf_roiops._core.stock import Array, TensorLike, stock_for


def take_rows(
    values: TensorLike, indices: TensorLike, *, fill_value: float = 0, name: str | None = None
) -> Array:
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
    read = Reader(stock_for(values, indices), "TakeRows")
    stock, table = read.stock, read.dense("values", values)
    (given,) = read.indices("indices", [] if indices is None else indices)
    axes, rank = shape_of(given).rank, shape_of(table).rank
    if axes is None or rank is None:
        raise ValueError("values and indices need known ranks. Give them with tf.ensure_shape.")
    if not 0 < axes <= rank or not shape_of(table)[: axes - 1].fits(shape_of(given)[:-1]):
        raise ValueError(
            "values must have shape [..., M, more...] for indices of shape [..., K], with the same "
            f"leading axes, got values {table.shape} and indices {given.shape}."
        )
    filler = _checked_filler(fill_value, table)
    with stock.name_scope(name or "take_rows"):
        *leading, length = stock.sizes(table, rank)[:axes]
        count = stock.sizes(given, axes)[-1]
        # On a GPU, TensorFlow does all int32 arithmetic on the host, and int64 on the device.
        wide, most = (stock.cast(x, "int64") for x in (given, length))
        wide = stock.with_shape("indices", wide, [*leading, count])
        is_within = wide < most
        wide = stock.checked(
            wide, stock.all(is_within), "indices must be below the rows of values,", most
        )
        is_real = (wide >= 0) & is_within
        chosen = stock.gather_rows(table, wide * stock.cast(is_real, "int64"))
        return padding.filled(chosen, is_real, filler)


def _checked_filler(value: float, table: Array) -> float:
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"fill_value must be a Python or NumPy number, got {value!r}.")
    if not is_float(table):
        dtype = table.dtype.name
        least, most = (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_integer(table) else (0, 1)
        if not least <= value <= most or value % 1:
            raise ValueError(f"fill_value must be a number that {dtype} holds, got {value}.")
    return value
