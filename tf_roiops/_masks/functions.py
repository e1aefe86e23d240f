"""The inverse of cropping."""

from typing import Any

from tf_roiops._core import arguments, box_formats, padding, rounding
from tf_roiops._core.batches import all_but
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.reading import precision_of
from tf_roiops._core.shapes import shape_of
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._core.vectorizing import Loop


def _vectorize(loop: Loop) -> Any:
    """A loop's iterations are one more leading axis. They must all have the same image size."""
    inputs = {name: loop.stacked(name) for name in ("masks", "boxes")}
    return loop.run(inputs | {"canvas": loop.shape_only("canvas")})


_PASTE, _PASTE_VALUES = (
    NativeOp(name, layer="PasteMasks", vectorize=_vectorize, batched=all_but("canvas"))
    for name in ("RoiopsPasteMasks", "RoiopsPasteMaskValues")
)


def paste_masks(
    masks: TensorLike,
    boxes: TensorLike,
    image_size: TensorLike,
    *,
    threshold: float | None = 0.5,
    convention: str = "detectron2",
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    name: str | None = None,
) -> Array:
    """Stretches each mask over its box in an image, as the last step of Mask R-CNN does.

    The mask is interpolated bilinearly, with zeros around it. A pixel that it does not reach is
    never part of it, and a box with no area gives nothing. There is no gradient.

    Args:
        masks: `[..., h, w]`, such as probabilities. Integers and booleans are taken as float32.
        boxes: `[..., 4]`, one for each mask, in the image's pixels.
        image_size: The `(height, width)` of the result. It may be a tensor.
        threshold: The least value that counts as inside. None gives the values themselves.
        convention: "detectron2" uses the box as it is. "torchvision" first widens it, and cuts it
            to whole pixels.
        boxes_per_image: For `[batch, N, 4]` boxes, how many of each image's are real. The others
            give empty masks.
        box_format: The order of the four coordinates, as in `roi_align`.
        name: A name for the op.

    Returns:
        `[..., height, width]`: booleans. With `threshold=None`, it holds the interpolated values,
        in the type of `masks`.

    Examples:
        >>> paste_masks([[[1.0, 0.0]]], [[1, 0, 5, 1]], (1, 6))[0].numpy().astype(int).tolist()
        [[0, 1, 1, 0, 0, 0]]
    """
    read = _PASTE.reader(masks, boxes, image_size, boxes_per_image)
    values = read.map("masks", masks, rank=4)
    rows = read.real("boxes", boxes, precision_of(values))
    size = read.sides("image_size", image_size, [2], "(height, width)")
    rounding.refuse("boxes", rows)
    rows = padding.zeroed(read, rows, boxes_per_image, "boxes")
    attributes: dict[str, Any] = {
        "convention": arguments.choice("convention", convention, ("detectron2", "torchvision"))
    }
    rows = box_formats.plain_to_xyxy(read.positions("boxes", rows, values), box_format, size)
    # Under XLA the op takes its first axis for a count of masks.
    is_alone = shape_of(values).rank == 2 and shape_of(rows).rank == 1
    if is_alone:
        values, rows = values[None], rows[None]
    inputs = {"masks": values, "boxes": rows, "canvas": read.canvas(size)}
    if threshold is None:
        pasted = _PASTE_VALUES(inputs, attributes, name)
    else:
        pasted = _PASTE(
            inputs, attributes | {"threshold": arguments.number("threshold", threshold)}, name
        )
    return pasted[0] if is_alone else pasted
