"""Gathers the kept boxes and scores with stock ops, which also gives them their gradients."""

import math

from tf_roiops._core.shapes import (
    shape_of,
)
from tf_roiops._core.stock import Array, Size, stock_for


def gathered(boxes: Array, scores: Array, kept: Array) -> dict[str, Array]:
    """`kept` is `[..., detections, 2]`, with a box's index and its class, or -1 twice."""
    stock = stock_for(kept)
    # On a GPU, TensorFlow does all int32 arithmetic on the host, and int64 on the device.
    wide = stock.cast(kept, "int64")
    indices, classes = wide[..., 0], wide[..., 1]
    is_real = stock.minimum(indices + 1, 1)
    shape = stock.sizes(indices)
    box_count, class_count = (stock.cast(x, "int64") for x in stock.sizes(scores)[-2:])
    *box_axes, columns = stock.sizes(boxes)
    image = stock.reshape(stock.arange(math.prod(shape[:-1]), "int64"), [*shape[:-1], 1])
    box = row = image * box_count + indices
    if len(boxes.shape) > len(scores.shape):  # One box for each class, or one for all.
        own = stock.cast(box_axes[-1], "int64")
        row = box * own + stock.minimum(classes, own - 1)
    return {
        "boxes": stock.reshape(_rows(boxes, columns, row, is_real), [*shape, columns]),
        "scores": stock.reshape(_rows(scores, 1, box * class_count + classes, is_real), shape),
        "classes": stock.cast(classes, "int32"),
        "indices": stock.cast(indices, "int32"),
        "count": stock.cast(stock.sum(is_real, -1), "int32"),
    }


def _rows(tensor: Array, columns: Size, rows: Array, is_real: Array) -> Array:
    """Gives zeros where not `is_real`, whatever the tensor holds."""
    stock, dtype = stock_for(tensor), tensor.dtype.name
    table = stock.reshape(tensor, [-1, columns])
    if len(tensor.shape) < 3 or not all(shape_of(tensor)[1:]):  # Row 0 must exist.
        table = stock.concat([table, stock.full([1, columns], stock.cast(0, dtype))], 0)
    chosen = stock.take(table, stock.reshape(rows * is_real, [-1]))
    return stock.where(stock.reshape(is_real, [-1, 1]) > 0, chosen, stock.cast(0, dtype))
