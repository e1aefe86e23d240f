"""Gathers the kept boxes and scores with stock ops, which also gives them their gradients."""

import math

import tensorflow as tf

from tf_roiops._core.sizes import Size, reshape, sizes


def gathered(boxes: tf.Tensor, scores: tf.Tensor, kept: tf.Tensor) -> dict[str, tf.Tensor]:
    """`kept` is `[..., detections, 2]`, with a box's index and its class, or -1 twice."""
    # On a GPU, TensorFlow does all int32 arithmetic on the host, and int64 on the device.
    wide = tf.cast(kept, tf.int64)
    indices, classes = wide[..., 0], wide[..., 1]
    is_real = tf.minimum(indices + 1, 1)
    shape = sizes(indices, indices.shape.rank)
    box_count, class_count = map(_wide, sizes(scores, scores.shape.rank)[-2:])
    *box_axes, columns = sizes(boxes, boxes.shape.rank)
    image = tf.reshape(tf.range(_wide(math.prod(shape[:-1]))), [*shape[:-1], 1])
    box = row = image * box_count + indices
    if boxes.shape.rank > scores.shape.rank:  # One box for each class, or one for all.
        row = box * _wide(box_axes[-1]) + tf.minimum(classes, _wide(box_axes[-1] - 1))
    return {
        "boxes": reshape(_rows(boxes, columns, row, is_real), [*shape, columns]),
        "scores": reshape(_rows(scores, 1, box * class_count + classes, is_real), shape),
        "classes": tf.cast(classes, tf.int32),
        "indices": tf.cast(indices, tf.int32),
        "count": tf.cast(tf.reduce_sum(is_real, -1), tf.int32),
    }


def _wide(size: Size) -> tf.Tensor:
    return tf.cast(size, tf.int64) if tf.is_tensor(size) else tf.constant(size, tf.int64)


def _rows(tensor: tf.Tensor, columns: Size, rows: tf.Tensor, is_real: tf.Tensor) -> tf.Tensor:
    """Gives zeros where not `is_real`, whatever the tensor holds."""
    table = tf.reshape(tensor, [-1, columns])
    if tensor.shape.rank < 3 or not all(tensor.shape.as_list()[1:]):
        table = tf.concat([table, tf.zeros([1, columns], table.dtype)], 0)  # Row 0 must exist.
    chosen = tf.gather(table, tf.reshape(rows * is_real, [-1]))
    return tf.where(tf.reshape(is_real, [-1, 1]) > 0, chosen, tf.zeros([], chosen.dtype))
