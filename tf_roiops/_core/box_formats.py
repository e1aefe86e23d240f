"""Brings the four coordinates of a box into the xyxy order that the native ops take."""

from typing import Any

import tensorflow as tf

from tf_roiops._core import arguments, rounding, tensors
from tf_roiops._core.sizes import checked
from tf_roiops._core.tensors import TensorLike

BOX_FORMATS = (
    "xyxy",
    "yxyx",
    "xywh",
    "center_xywh",
    "center_yxhw",
    "rel_xyxy",
    "rel_yxyx",
    "rel_xywh",
    "rel_center_xywh",
)


def to_xyxy(boxes: tf.Tensor, box_format: str, image_size: TensorLike | None) -> tf.Tensor:
    """Converts the last four columns, and keeps an index column."""
    box_format = arguments.choice("box_format", box_format, BOX_FORMATS)
    if box_format == "xyxy":
        return boxes
    if not boxes.shape[-1:].is_compatible_with([4]) and boxes.shape[-1:] != [5]:
        return boxes  # For the op to refuse, with the shape that the user gave.
    first, second, third, fourth = tensors.columns(boxes[..., -4:], 4)
    swapped = "yx" in box_format.replace("xyxy", "")
    x, y, x2, y2 = (second, first, fourth, third) if swapped else (first, second, third, fourth)
    if box_format.startswith("rel_"):
        height, width = _image_size(image_size, box_format, boxes.dtype)
        x, y, x2, y2 = x * width, y * height, x2 * width, y2 * height
    if "center" in box_format:
        x, y, x2, y2 = x - x2 / 2, y - y2 / 2, x + x2 / 2, y + y2 / 2
    elif "wh" in box_format:
        x2, y2 = x + x2, y + y2
    return tf.concat([boxes[..., :-4], tf.stack([x, y, x2, y2], -1)], -1)


def plain_to_xyxy(boxes: tf.Tensor, box_format: str, image_size: TensorLike) -> tf.Tensor:
    """As `to_xyxy`, for boxes that have no index column."""
    if arguments.choice("box_format", box_format, BOX_FORMATS) == "xyxy":
        return boxes
    if not boxes.shape[-1:].is_compatible_with([4]):
        return boxes  # For the op to refuse.
    if not boxes.shape[-1:].is_fully_defined():
        width = tf.shape(boxes)[-1]
        boxes = checked(boxes, tf.equal(width, 4), "boxes must have 4 columns, got", width)
    return to_xyxy(boxes, box_format, image_size)


def unscaled_xyxy(boxes: tf.Tensor, box_format: str) -> tf.Tensor:
    """As `plain_to_xyxy`, for work that does not depend on the scale of either axis."""
    return plain_to_xyxy(boxes, box_format, (1, 1))


def from_xyxy(boxes: tf.Tensor, box_format: str) -> tf.Tensor:
    """Undoes `unscaled_xyxy`."""
    box_format = arguments.choice("box_format", box_format, BOX_FORMATS).removeprefix("rel_")
    if box_format == "xyxy":
        return boxes
    x, y, x2, y2 = tensors.columns(boxes, 4)
    if "center" in box_format:
        x, y, x2, y2 = (x + x2) / 2, (y + y2) / 2, x2 - x, y2 - y
    elif "wh" in box_format:
        x2, y2 = x2 - x, y2 - y
    return tf.stack([y, x, y2, x2] if "yx" in box_format else [x, y, x2, y2], -1)


def with_four_columns(name: str, rows: tf.Tensor) -> tf.Tensor:
    """For a function of stock ops, which has no native op to check that."""
    if rows.shape.rank == 0 or not rows.shape[-1:].is_compatible_with([4]):
        raise ValueError(f"{name} must have shape [..., 4], got {rows.shape}.")
    if rows.shape[-1:].is_fully_defined():
        return rows
    width = tf.shape(rows)[-1]
    rows = checked(rows, tf.equal(width, 4), f"{name} must have 4 columns, got", width)
    if rows.shape.rank:
        rows.set_shape([*rows.shape[:-1], 4])
    return rows


def halves(rows: tf.Tensor) -> list[tf.Tensor]:
    """Splits four columns into the first two and the last two."""
    return list(tf.split(rows, [2, 2], -1))


def _image_size(image_size: TensorLike | None, box_format: str, dtype: tf.DType) -> Any:
    if image_size is None:
        raise ValueError(f"box_format={box_format!r} needs image_size=(height, width).")
    if isinstance(image_size, tf.TensorShape):
        image_size = image_size.as_list()
    size = tensors.real_tensor("image_size", image_size)
    rounding.refuse("image_size", size)
    if not size.shape.is_compatible_with([2]):
        raise ValueError(f"image_size must be (height, width), got shape {size.shape}.")
    return tf.unstack(tf.cast(size, dtype), num=2)
