"""What all box ops do around their native op: layouts, formats and types, there and back."""

import functools
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tf_roiops._boxes import layouts, vectorizing
from tf_roiops._core import arguments, box_formats, tensors
from tf_roiops._core.arguments import Pair
from tf_roiops._core.misfits import misplaced_channels
from tf_roiops._core.native_op import Choosing, NativeOp
from tf_roiops._core.specs import Attributes, Inputs
from tf_roiops._core.tensors import TensorLike

Pooled: TypeAlias = tf.Tensor | tf.RaggedTensor

_MISFITS = misplaced_channels(["offsets"], ["features"], ["features", "offsets"])
ONE_MAP = (
    "For a pyramid, use multilevel_roi_align "
    "or the layer MultilevelRoIAlign, or their rotated forms."
)


def box_op(
    name: str, twin: Callable[..., tf.Tensor], layer: str, columns: int = 4, **more: Any
) -> NativeOp:
    fold = functools.partial(vectorizing.fold, columns=columns)
    restate = functools.partial(_with_scaled_boxes, columns=columns)
    # A box decides its level, its number of samples or its pixels.
    more |= {"choosing": Choosing(("boxes",)), "misfits": _MISFITS, "restate": restate}
    return NativeOp(name, twin, layer=layer, fold=fold, **more)


def _with_scaled_boxes(
    inputs: Inputs, attributes: Attributes, columns: int
) -> tuple[Inputs, Attributes]:
    boxes, scale = inputs["boxes"], attributes.get("spatial_scale", 0)
    rounds_first = "offsets" in inputs or attributes.get("convention") == "mxnet"
    indices = (boxes.shape[-1:].num_elements() or 0) - columns
    # Leaves the call alone if the op rounds boxes before it scales them, or if it may refuse the
    # boxes' shape or the scale, so that its error shows what the caller gave.
    if rounds_first or indices not in (0, 1) or not 2**-20 < scale < 2**20:
        return inputs, attributes
    factors = [1.0] * indices + [float(np.float32(scale))] * 4 + [1.0] * (columns - 4)
    return inputs | {"boxes": boxes * factors}, attributes | {"spatial_scale": 1.0}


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
    with op.reading_arguments():
        pyramid = bool(op.spec.inputs["features"])
        given = features if pyramid else [features]
        maps = [tensors.as_map_or_bytes("features", x, cure=ONE_MAP) for x in given]
        if any(level.dtype != maps[0].dtype for level in maps[1:]):
            maps = tensors.bytes_to_floats(maps)
        if any(level.dtype != maps[0].dtype for level in maps[1:]):
            types = ", ".join(level.dtype.name for level in maps)
            raise TypeError(f"features must all have the same type, got {types}.")
        dense = layouts.read(boxes, maps[0], columns, box_indices, boxes_per_image)
        inputs: Inputs = {
            "features": maps if pyramid else maps[0],
            "boxes": box_formats.to_xyxy(dense.coordinates, box_format, image_size),
            "box_indices": dense.box_indices,
            "boxes_per_image": dense.boxes_per_image,
        }
        if "levels" in op.spec.inputs:
            inputs["levels"] = tensors.indices("levels", dense.flatten("levels", levels, 0))
        if "offsets" in op.spec.inputs:
            inputs["offsets"] = []
        if offsets is not None:
            per_box = dense.flatten("offsets", offsets, 3)
            inputs["offsets"] = [tensors.positions("offsets", per_box, maps[0])]
    common = {
        "output_size": arguments.pair("output_size", output_size),
        "channels_first": channels_first,
    }
    return dense.restore(op(inputs, common | attributes, name))
