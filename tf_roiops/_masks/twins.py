"""Pasting in stock TensorFlow ops: the columns of each mask are stretched, and then its rows."""

import math

import tensorflow as tf

from tf_roiops._core.sizes import Size, reshape, sizes, with_shape
from tf_roiops._core.twins.selection import nan_unless, select

_LARGEST_COORDINATE = 2.0**30


def paste_masks(threshold: float, **inputs: tf.Tensor) -> tf.Tensor:
    values, has_area, _ = _pasted(**inputs)
    return _in_shape((tf.cast(values, tf.float32) >= threshold) & has_area[..., None], **inputs)


def paste_values(**inputs: tf.Tensor) -> tf.Tensor:
    values, _, is_sound = _pasted(**inputs)
    return _in_shape(values + nan_unless(is_sound, values.dtype)[..., None], **inputs)


def _leading(masks: tf.Tensor) -> list[Size]:
    if masks.shape.rank is None:
        raise ValueError("masks must have a known rank here. Give it one with tf.ensure_shape.")
    return sizes(masks, masks.shape.rank)[:-2]


def _in_shape(flat: tf.Tensor, masks: tf.Tensor, boxes: tf.Tensor, canvas: tf.Tensor) -> tf.Tensor:
    return reshape(flat, [*_leading(masks), *sizes(canvas, 3)[:2]])


def _pasted(masks: tf.Tensor, boxes: tf.Tensor, canvas: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Returns `[masks, height, width]`, and which boxes have area, and which are sound."""
    leading = _leading(masks)
    count = math.prod(leading)
    values = reshape(tf.stop_gradient(masks), [count, *sizes(masks, masks.shape.rank)[-2:]])
    rows = reshape(with_shape("boxes", tf.stop_gradient(boxes), [*leading, 4]), [count, 4])
    # Compares the ratio to the limit with 1, as the limit itself would overflow in float16.
    is_sound = tf.reduce_all(abs(rows) * (1 / _LARGEST_COORDINATE) <= 1, 1, keepdims=True)
    left, top, right, bottom = tf.split(select(is_sound, rows), 4, 1)
    has_area = (right > left) & (bottom > top)
    height, width, _ = sizes(canvas, 3)
    for start, end, side in (left, right, width), (top, bottom, height):
        values = _stretched(tf.transpose(values, [0, 2, 1]), start, end, has_area, side)
    return values, has_area, is_sound


def _stretched(
    masks: tf.Tensor, start: tf.Tensor, end: tf.Tensor, has_area: tf.Tensor, side: Size
) -> tf.Tensor:
    """Turns `[masks, rows, columns]` into `[masks, side, columns]`."""
    count, rows, columns = sizes(masks, 3)
    size, is_used = tf.cast(rows, masks.dtype), tf.cast(has_area, masks.dtype)
    centres = tf.cast(tf.range(side), masks.dtype) + 0.5
    position = (centres - start) * (size / ((end - start) * is_used + (1 - is_used))) - 0.5
    is_near = tf.cast(has_area & (position > -1) & (position < size), tf.int32)
    position = tf.minimum(tf.maximum(position, -1), size)
    low = tf.floor(position)
    # Each mask gets a row of zeros on either side. Weighing a real row by 0 would spread its NaN.
    table = reshape(tf.pad(masks, [[0, 0], [1, 1], [0, 0]]), [count * (rows + 2), columns])
    first = (rows + 2) * tf.range(count)[:, None] + tf.cast(low, tf.int32) + 1

    def read(step: int) -> tf.Tensor:
        return tf.gather(table, tf.reshape((first + step) * is_near, [-1]))

    share = tf.reshape(position - low, [-1, 1])
    return reshape(read(0) * (1 - share) + read(1) * share, [count, side, columns])
