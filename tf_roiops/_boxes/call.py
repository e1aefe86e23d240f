"""What all box ops do around their native op: layouts, formats and types, there and back."""

import functools
import math
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

from tf_roiops._boxes import layouts, vectorizing
from tf_roiops._core import arguments, box_formats
from tf_roiops._core.arguments import Pair
from tf_roiops._core.batches import all_but
from tf_roiops._core.misfits import misplaced_channels
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.reading import bytes_to_floats
from tf_roiops._core.specs import Attributes, Inputs
from tf_roiops._core.stock import Array, TensorLike

# It is ragged if the boxes are.
Pooled: TypeAlias = Array

_MISFITS = misplaced_channels(["offsets"], ["features"], ["features", "offsets"])
ONE_MAP = (
    "For a pyramid, use multilevel_roi_align "
    "or the layer MultilevelRoIAlign, or their rotated forms."
)


def box_op(name: str, layer: str, columns: int = 4) -> NativeOp:
    vectorize = functools.partial(vectorizing.as_one_list, columns=columns)
    batched = all_but(if_rank=("boxes", 3))
    return NativeOp(name, layer=layer, vectorize=vectorize, batched=batched, misfits=_MISFITS)


def scales(name: str, values: Iterable[Any]) -> list[float]:
    numbers = [arguments.number(name, value) for value in values]
    # A scale above 1 is possible, but one of 4 or more is almost always a stride.
    if numbers and min(numbers) > 1 and 4 <= max(numbers) < math.inf:
        warnings.warn(
            f"{name} looks like a stride. It is map pixels per unit of the boxes, so for a stride "
            f"of {numbers[-1]:g} give 1 / {numbers[-1]:g}, or most boxes will miss the map and "
            'give zeros. For boxes that run from 0 to 1, there is box_format="rel_xyxy".',
            stacklevel=3,
        )
    return numbers


def pool(
    op: NativeOp,
    features: TensorLike,
    boxes: TensorLike,
    output_size: Pair,
    attributes: Attributes,
    *,
    box_indices: TensorLike | None,
    boxes_per_image: TensorLike | None,
    data_format: str,
    name: str | None,
    box_format: str = "xyxy",
    image_size: TensorLike | None = None,
    columns: int = 4,
    levels: TensorLike | None = None,
    offsets: TensorLike | None = None,
) -> Pooled:
    channels_first = arguments.is_channels_first(data_format)
    read = op.reader(features, boxes, box_indices, boxes_per_image, image_size, levels, offsets)
    pyramid = bool(op.spec.inputs["features"].list_attribute)
    given = features if pyramid else [features]
    maps = [read.map_or_bytes("features", x, cure=ONE_MAP) for x in given]
    if any(level.dtype != maps[0].dtype for level in maps[1:]):
        maps = bytes_to_floats(read.stock, maps)
    if any(level.dtype != maps[0].dtype for level in maps[1:]):
        types = ", ".join(level.dtype.name for level in maps)
        raise TypeError(f"features must all have the same type, got {types}.")
    dense = layouts.read_boxes(read, boxes, maps[0], columns, box_indices, boxes_per_image)
    inputs: Inputs = {
        "features": maps if pyramid else maps[0],
        "boxes": box_formats.to_xyxy(read, dense.coordinates, box_format, image_size),
        "box_indices": dense.box_indices,
        "boxes_per_image": dense.boxes_per_image,
    }
    if "levels" in op.spec.inputs:
        inputs["levels"] = read.indices("levels", dense.flatten(read, "levels", levels, 0))
    if "offsets" in op.spec.inputs:
        inputs["offsets"] = []
    if offsets is not None:
        per_box = dense.flatten(read, "offsets", offsets, 3)
        inputs["offsets"] = [read.positions("offsets", per_box, maps[0])]
    common = {
        "output_size": arguments.pair("output_size", output_size),
        "channels_first": channels_first,
    }
    return dense.restore(op(inputs, common | attributes, name))
