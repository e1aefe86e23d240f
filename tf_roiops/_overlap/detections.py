"""Gathers the kept boxes and scores with stock ops, which also gives them their gradients."""

import math

import tensorflow as tf

from tf_roiops._core.sizes import Size, reshape, sizes
from tf_roiops._core.twins.table import after_a_row_of_zeros


def gathered(boxes: tf.Tensor, scores: tf.Tensor, kept: tf.Tensor) -> dict[str, tf.Tensor]:
    """`kept` is `[..., detections, 2]`, with a box's index and its class, or -1 twice."""
    indices, classes = kept[..., 0], kept[..., 1]
    is_real = tf.minimum(indices + 1, 1)
    shape = sizes(indices, indices.shape.rank)
    box_count, class_count = sizes(scores, scores.shape.rank)[-2:]
    *box_axes, columns = sizes(boxes, boxes.shape.rank)
    image = tf.reshape(tf.range(math.prod(shape[:-1])), [*shape[:-1], 1])
    box = row = image * box_count + indices
    if boxes.shape.rank > scores.shape.rank:  # One box for each class, or one for all.
        row = box * box_axes[-1] + tf.minimum(classes, box_axes[-1] - 1)
    return {
        "boxes": reshape(_rows(boxes, columns, row, is_real), [*shape, columns]),
        "scores": reshape(_rows(scores, 1, box * class_count + classes, is_real), shape),
        "classes": classes,
        "indices": indices,
        "count": tf.reduce_sum(is_real, -1),
    }


def _rows(tensor: tf.Tensor, columns: Size, rows: tf.Tensor, is_real: tf.Tensor) -> tf.Tensor:
    """Gives zeros where not `is_real`, whatever the tensor holds."""
    table, is_real = tf.reshape(tensor, [-1, columns]), tf.reshape(is_real, [-1])
    if tensor.shape.rank < 3 or not all(tensor.shape.as_list()[1:]):
        table = tf.pad(table, [[0, 1], [0, 0]])  # Padding reads row 0, which must exist.
    chosen = tf.gather(table, tf.reshape(rows, [-1]) * is_real)
    # The reshape makes the gradient dense. A sparse one would get a size that depends on data,
    # which XLA cannot compile for a GPU.
    with_zeros = tf.reshape(after_a_row_of_zeros(chosen), [-1, columns])
    # Converters turn a selection into products, which would let a NaN through.
    return tf.gather(with_zeros, (tf.range(tf.size(is_real)) + 1) * is_real)
