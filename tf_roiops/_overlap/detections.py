"""Gathers the kept boxes and scores with stock ops, which also gives them their gradients."""

from tf_roiops._core import padding
from tf_roiops._core.stock import Array, stock_for


def gathered(boxes: Array, scores: Array, kept: Array) -> dict[str, Array]:
    """`kept` is `[..., detections, 2]`, with a box's index and its class, or -1 twice."""
    stock = stock_for(kept)
    # On a GPU, TensorFlow does all int32 arithmetic on the host, and int64 on the device.
    wide = stock.cast(kept, "int64")
    indices, classes = wide[..., 0], wide[..., 1]
    is_real = stock.minimum(indices + 1, 1)
    *leading, count, class_count = stock.sizes(scores)
    *_, own, columns = stock.sizes(boxes)
    rows = indices
    if len(boxes.shape) > len(scores.shape):  # One box for each class, or one for all.
        boxes = stock.reshape(boxes, [*leading, count * own, columns])
        rows = indices * stock.cast(own, "int64") + stock.minimum(
            classes, stock.cast(own - 1, "int64")
        )
    pairs = stock.reshape(scores, [*leading, count * class_count])

    def chosen(table: Array, places: Array) -> Array:
        return padding.filled(stock.gather_rows(table, places * is_real), is_real > 0)

    return {
        "boxes": chosen(boxes, rows),
        "scores": chosen(pairs, indices * stock.cast(class_count, "int64") + classes),
        "classes": stock.cast(classes, "int32"),
        "indices": stock.cast(indices, "int32"),
        "count": stock.cast(stock.sum(is_real, -1), "int32"),
    }
