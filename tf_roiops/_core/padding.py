"""The one rule for a padded batch: a count for each image says how many of its rows are real."""

from typing import Any

from tf_roiops._core.reading import Reader
from tf_roiops._core.shapes import is_float, shape_of
from tf_roiops._core.stock import Array, TensorLike, stock_for

# Every function gives that argument this name.
COUNTS = "boxes_per_image"


def real_rows(read: Reader, counts: TensorLike, rows: Array, trailing: int, name: str) -> Array:
    """Takes `[..., N]` and `trailing` more axes. Returns `[..., N]`: whether each row is real."""
    (given,), stock, shape = read.indices(COUNTS, counts), read.stock, shape_of(rows)
    if shape.rank is None:
        raise ValueError(
            f"With {COUNTS}, {name} needs a known rank. Give it one with tf.ensure_shape."
        )
    if shape.rank <= trailing or not shape_of(given).fits(shape[: -trailing - 1]):
        raise ValueError(
            f"{COUNTS} must have one count for each image of {name} {shape}, got shape "
            f"{given.shape}."
        )
    *leading, length = stock.sizes(rows)[: shape.rank - trailing]
    # On a GPU, TensorFlow does all int32 arithmetic on the host, and int64 on the device.
    wide = stock.with_shape(COUNTS, stock.cast(given, "int64"), leading)
    most = stock.cast(length, "int64")
    fits = stock.all((wide >= 0) & (wide <= most))
    message = f"{COUNTS} must be from 0 to the rows of {name},", most, "got", given
    return stock.arange(length, "int64") < stock.expand_dims(
        stock.checked(wide, fits, *message), -1
    )


def filled(rows: Array, is_real: Array, filler: Any = 0) -> Array:
    """Replaces the rows of padding, whatever they hold. They get no gradient."""
    stock = stock_for(rows)
    for _ in range(len(rows.shape) - len(is_real.shape)):
        is_real = stock.expand_dims(is_real, -1)
    return stock.where(is_real, rows, stock.cast(filler, rows.dtype.name))


def zeroed(read: Reader, boxes: Array, counts: TensorLike | None, name: str) -> Array:
    """Makes the padding of `[..., N, columns]` boxes that have no area."""
    return boxes if counts is None else filled(boxes, real_rows(read, counts, boxes, 1, name))


def is_ragged(value: Any) -> bool:
    """Only TensorFlow has ragged tensors. Its stock ops have `unpack_ragged` for them."""
    return hasattr(value, "row_splits")


def is_list_of_arrays(value: Any, rank: int) -> bool:
    """Tells a list with an array for each image from a nested list that spells out one array."""
    if not isinstance(value, list | tuple):
        return False
    shapes = [shape_of(item) for item in value if hasattr(item, "shape")]
    return any(shape.rank is None or shape.rank >= rank or shape == (0,) for shape in shapes)


def refuse_counts_beside_ragged(*given: TensorLike | None, names: str) -> None:
    if any(x is not None for x in given):
        raise ValueError(
            "Ragged boxes and lists of boxes already say which image each box belongs to: "
            f"leave out {names}."
        )


def refused_unless(holds: Array, values: Array, message: str) -> Array:
    """XLA drops checks, so there the values become ones that no op takes in silence."""
    stock = stock_for(values)
    if is_float(values):
        # It is 0 or NaN, and makes no NaN on the way to 0.
        flaw = stock.cast(stock.sqrt(stock.cast(holds, "float32") - 1), values.dtype.name)
        return stock.checked(values, holds, message) + flaw
    return stock.where(holds, stock.cast(stock.checked(values, holds, message), "int64"), 2**31 - 1)
