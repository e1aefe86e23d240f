"""Brings the four coordinates of a box into the xyxy order that the native ops take."""

from tf_roiops._core import arguments, rounding
from tf_roiops._core.reading import Reader, listed_if_shape
from tf_roiops._core.shapes import shape_of
from tf_roiops._core.stock import Array, TensorLike, stock_for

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


def to_xyxy(read: Reader, boxes: Array, box_format: str, image_size: TensorLike | None) -> Array:
    """Converts the last four columns, and keeps an index column."""
    box_format = arguments.choice("box_format", box_format, BOX_FORMATS)
    if box_format == "xyxy":
        return boxes
    if not any(shape_of(boxes)[-1:].fits([count]) for count in (4, 5)):
        return boxes  # For the op to refuse, with the shape that the user gave.
    first, second, third, fourth = read.stock.columns(boxes[..., -4:], 4)
    swapped = "yx" in box_format.replace("xyxy", "")
    x, y, x2, y2 = (second, first, fourth, third) if swapped else (first, second, third, fourth)
    if box_format.startswith("rel_"):
        size = read.stock.cast(_image_size(read, image_size, box_format), boxes.dtype.name)
        height, width = size[0], size[1]
        x, y, x2, y2 = x * width, y * height, x2 * width, y2 * height
    if "center" in box_format:
        x, y, x2, y2 = x - x2 / 2, y - y2 / 2, x + x2 / 2, y + y2 / 2
    elif "wh" in box_format:
        x2, y2 = x + x2, y + y2
    return read.stock.concat([boxes[..., :-4], read.stock.stack([x, y, x2, y2], -1)], -1)


def plain_to_xyxy(boxes: Array, box_format: str, image_size: TensorLike) -> Array:
    """As `to_xyxy`, for boxes that have no index column."""
    if arguments.choice("box_format", box_format, BOX_FORMATS) == "xyxy":
        return boxes
    if not shape_of(boxes)[-1:].fits([4]):
        return boxes  # For the op to refuse.
    boxes = with_four_columns("a tensor of boxes", boxes)
    return to_xyxy(Reader(stock_for(boxes)), boxes, box_format, image_size)


def unscaled_xyxy(boxes: Array, box_format: str) -> Array:
    """As `plain_to_xyxy`, for work that does not depend on the scale of either axis."""
    return plain_to_xyxy(boxes, box_format, (1, 1))


def from_xyxy(boxes: Array, box_format: str) -> Array:
    """Undoes `unscaled_xyxy`."""
    box_format = arguments.choice("box_format", box_format, BOX_FORMATS).removeprefix("rel_")
    if box_format == "xyxy":
        return boxes
    x, y, x2, y2 = stock_for(boxes).columns(boxes, 4)
    if "center" in box_format:
        x, y, x2, y2 = (x + x2) / 2, (y + y2) / 2, x2 - x, y2 - y
    elif "wh" in box_format:
        x2, y2 = x2 - x, y2 - y
    return stock_for(boxes).stack([y, x, y2, x2] if "yx" in box_format else [x, y, x2, y2], -1)


def with_four_columns(name: str, rows: Array) -> Array:
    """For stock ops, which have no native op to check that."""
    if not shape_of(rows)[-1:].fits([4]):
        raise ValueError(f"{name} must have shape [..., 4], got {rows.shape}.")
    return stock_for(rows).with_columns(name, rows, 4)


def _image_size(read: Reader, image_size: TensorLike | None, box_format: str) -> Array:
    if image_size is None:
        raise ValueError(f"box_format={box_format!r} needs image_size=(height, width).")
    size = read.real("image_size", listed_if_shape(image_size))
    rounding.refuse("image_size", size)
    if not shape_of(size).fits([2]):
        raise ValueError(f"image_size must be (height, width), got shape {size.shape}.")
    return read.stock.with_shape("image_size", size, [2])
