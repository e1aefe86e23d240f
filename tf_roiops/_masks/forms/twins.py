"""Pasting in stock TensorFlow ops: the columns of each mask are stretched, and then its rows."""

import math
from typing import NamedTuple

import tensorflow as tf

from tf_roiops._core.stock import Size
from tf_roiops._tensorflow.sizes import reshape_keeping_zeros, sizes, with_shape
from tf_roiops._tensorflow.twins.selection import nan_unless, select

_LARGEST_COORDINATE = 2.0**30


class Axis(NamedTuple):
    """Where the image's pixels lie along one axis of each mask. Each is `[masks, pixels]`."""

    # The mask's pixel at or before each, and how far it is from there to the next.
    low: tf.Tensor
    share: tf.Tensor
    # Whether the mask reaches the pixel.
    is_near: tf.Tensor

    def stretched(self, masks: tf.Tensor) -> tf.Tensor:
        """Turns `[masks, rows, columns]` into `[masks, pixels, columns]`."""
        count, rows, columns = sizes(masks, 3)
        # Each mask gets a row of zeros on either side. Weighing a real row by 0 would spread NaN.
        table = reshape_keeping_zeros(
            tf.pad(masks, [[0, 0], [1, 1], [0, 0]]), [count * (rows + 2), columns]
        )
        first = (rows + 2) * tf.range(count)[:, None] + tf.cast(self.low, tf.int32) + 1
        is_near = tf.cast(self.is_near, tf.int32)
        before, after = (tf.gather(table, tf.reshape((first + i) * is_near, [-1])) for i in (0, 1))
        share = tf.reshape(self.share, [-1, 1])
        return reshape_keeping_zeros(
            before * (1 - share) + after * share, [*sizes(self.low, 2), columns]
        )


def paste_masks(threshold: float, convention: str, **inputs: tf.Tensor) -> tf.Tensor:
    masks, across, down, _ = read(convention, **inputs)
    is_near = tf.expand_dims(down.is_near, 2) & tf.expand_dims(across.is_near, 1)
    values = tf.cast(_pasted(masks, across, down), tf.float32)
    return in_shape((values >= threshold) & is_near, **inputs)


def paste_values(convention: str, **inputs: tf.Tensor) -> tf.Tensor:
    masks, across, down, is_sound = read(convention, **inputs)
    values = _pasted(masks, across, down)
    return in_shape(values + nan_unless(is_sound, values.dtype)[..., None], **inputs)


def _pasted(masks: tf.Tensor, across: Axis, down: Axis) -> tf.Tensor:
    for axis in across, down:
        masks = axis.stretched(tf.transpose(masks, [0, 2, 1]))
    return masks


def _leading(masks: tf.Tensor) -> list[Size]:
    if masks.shape.rank is None:
        raise ValueError("masks must have a known rank here. Give it one with tf.ensure_shape.")
    return sizes(masks)[:-2]


def in_shape(flat: tf.Tensor, masks: tf.Tensor, boxes: tf.Tensor, canvas: tf.Tensor) -> tf.Tensor:
    return reshape_keeping_zeros(flat, [*_leading(masks), *sizes(canvas, 3)[:2]])


def read(
    convention: str, masks: tf.Tensor, boxes: tf.Tensor, canvas: tf.Tensor
) -> tuple[tf.Tensor, Axis, Axis, tf.Tensor]:
    """Returns `[masks, rows, columns]`, the x and y axes, and which boxes are sound."""
    leading = _leading(masks)
    count, (rows, columns) = math.prod(leading), sizes(masks)[-2:]
    corners = reshape_keeping_zeros(
        with_shape("boxes", tf.stop_gradient(boxes), [*leading, 4]), [count, 4]
    )
    # Compares the ratio to the limit with 1, as the limit itself would overflow in float16.
    is_sound = tf.reduce_all(abs(corners) * (1 / _LARGEST_COORDINATE) <= 1, 1, keepdims=True)
    left, top, right, bottom = tf.split(select(is_sound, corners), 4, 1)
    has_area = (right > left) & (bottom > top)
    height, width, _ = sizes(canvas, 3)

    def axis(start: tf.Tensor, end: tf.Tensor, length: Size, side: Size) -> Axis:
        size, centres = tf.cast(length, start.dtype), tf.cast(tf.range(side), start.dtype) + 0.5
        if convention == "torchvision":
            first, last = _whole_pixels(start, end, tf.cast(columns, start.dtype))
            position = (centres - first) * ((size + 2) / tf.maximum(last - first + 1, 1)) - 1.5
        else:
            is_used = tf.cast(has_area, start.dtype)
            position = (centres - start) * (size / ((end - start) * is_used + (1 - is_used))) - 0.5
        is_near = has_area & (position > -1) & (position < size)
        position = tf.minimum(tf.maximum(position, -1), size)
        return Axis(low := tf.floor(position), position - low, is_near)

    flat = reshape_keeping_zeros(tf.stop_gradient(masks), [count, rows, columns])
    return flat, axis(left, right, columns, width), axis(top, bottom, rows, height), is_sound


def _whole_pixels(start: tf.Tensor, end: tf.Tensor, columns: tf.Tensor) -> list[tf.Tensor]:
    """Widens a box by a pixel of its mask on each side, and rounds its ends towards zero."""
    centre = (end + start) * 0.5
    reach = (end - start) * 0.5 * ((columns + 2) / tf.maximum(columns, 1))
    return [tf.sign(x) * tf.floor(abs(x)) for x in (centre - reach, centre + reach)]
