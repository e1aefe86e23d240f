"""What all box ops do around their native op: layouts, formats and types, there and back."""

from typing import TypeAlias

import tensorflow as tf

from tf_roiops import _arguments as arguments
from tf_roiops import _boxes, _tensors
from tf_roiops._arguments import Pair
from tf_roiops._native import Attributes, Inputs, NativeOp
from tf_roiops._tensors import TensorLike

Pooled: TypeAlias = tf.Tensor | tf.RaggedTensor


def box_op(name: str, *attributes: str, **other_inputs: str) -> NativeOp:
    """Declares a box op by what it has beyond the common inputs and `output_size`."""
    inputs = {
        "features": None,
        "boxes": None,
        "box_indices": "Tindices",
        "boxes_per_image": "Tcounts",
    }
    return NativeOp(name, {**inputs, **other_inputs}, ("output_size", *attributes))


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
    pyramid = op.inputs["features"] is not None
    maps = [_tensors.feature_map(m, channels_first) for m in (features if pyramid else [features])]
    if any(level.dtype != maps[0].dtype for level in maps[1:]):
        types = ", ".join(level.dtype.name for level in maps)
        raise TypeError(f"features must all have the same type, got {types}.")
    dense = _boxes.read(boxes, maps[0], columns, box_indices, boxes_per_image)
    inputs: Inputs = {
        "features": maps if pyramid else maps[0],
        "boxes": _boxes.to_xyxy(dense.coordinates, box_format, image_size),
        "box_indices": dense.box_indices,
        "boxes_per_image": dense.boxes_per_image,
    }
    if "levels" in op.inputs:
        inputs["levels"] = _tensors.indices("levels", dense.flatten("levels", levels, 0))
    if "offsets" in op.inputs:
        inputs["offsets"] = []
    if offsets is not None:
        moved = _tensors.positions("offsets", dense.flatten("offsets", offsets, 3), maps[0])
        inputs["offsets"] = [
            _tensors.channels_to_back("offsets", moved, 4, 5) if channels_first else moved
        ]
    pooled = op(
        inputs, {"output_size": arguments.pair("output_size", output_size), **attributes}, name
    )
    return dense.restore(_tensors.channels_to_front(pooled) if channels_first else pooled)
