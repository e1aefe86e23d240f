"""Resizing for exported files: the runtime's own operator where that gives our numbers.

Elsewhere the nearest modes gather pixels, and the other modes multiply by a matrix of weights. That
matrix is a narrow band, so it is cut into blocks, each of which reads only its own pixels.
"""

import contextlib
import math
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._core.channels import to_back, to_front
from tf_roiops._core.stock import Size
from tf_roiops._resizing.forms import axes
from tf_roiops._resizing.forms.axes import Axis
from tf_roiops._tensorflow.onnx.nodes import at_least_one_pixel, onnx_node
from tf_roiops._tensorflow.sizes import reshape_keeping_zeros, sizes
from tf_roiops._tensorflow.twins import as_position

# The outputs in a block. Fewer would waste less work, but leave a matrix product's registers idle.
_BLOCK = 16
# With fewer channels than this, the product along a row is made on a transposed map.
_THIN = 16
_LONGEST_LOOKED_UP = 16384


def for_onnx(opset: int, features: tf.Tensor, **others: Any) -> tf.Tensor | None:
    found = axes.read(features, **others)
    if not _is_ordinary(features, found):
        return None
    options = _resize_options(found)
    by_sizes = all(map(_follows_sizes, found))
    if options is None or not (by_sizes or all(map(_follows_onnx_scale, found))):
        return _axis_by_axis(features, found)
    maps, nothing = to_front(features, 1), tf.zeros([0])
    shape = [*sizes(maps, len(found) + 2)[:2], *(axis.outputs for axis in found)]
    if by_sizes:
        maps = at_least_one_pixel(maps)
        target = [nothing, tf.cast(tf.stack(shape), tf.int64)]
    else:
        target = [tf.constant([1.0, 1.0, *map(_onnx_scale, found)])]
    known = [None if tf.is_tensor(size) else size for size in shape]
    return to_back(onnx_node("Resize", [maps, nothing, *target], known, **options), 1)


def for_litert(features: tf.Tensor, **others: Any) -> tf.Tensor | None:
    found = axes.read(features, scaled=_looked_up, **others)
    if not _is_ordinary(features, found):
        return None
    mode, corners = others["mode"], others["align_corners"]
    if len(found) == 2 and all(map(_follows_sizes, found)):
        given = {"images": features, "size": tf.stack([axis.outputs for axis in found])}
        if mode.startswith("nearest"):
            return tf.raw_ops.ResizeNearestNeighbor(**given, half_pixel_centers=mode != "nearest")
        if mode == "bilinear" and not _is_antialiased(found):
            rule = {"align_corners": corners, "half_pixel_centers": not corners}
            return tf.raw_ops.ResizeBilinear(**given, **rule)
    return _axis_by_axis(features, found)


def _looked_up(side: tf.Tensor, factor: float) -> tf.Tensor:
    """LiteRT has no float64, and a product in float32 would often round to another size."""
    return tf.gather(np.int32(np.arange(_LONGEST_LOOKED_UP + 1) * factor), side)


def _is_ordinary(features: tf.Tensor, found: list[Axis]) -> bool:
    """The twin serves float64, and tensors that are known to be empty."""
    has_outputs = all(tf.is_tensor(axis.outputs) or axis.outputs for axis in found)
    return features.dtype == tf.float32 and 0 not in features.shape and has_outputs


def _is_antialiased(found: list[Axis]) -> bool:
    """Bilinear antialiasing changes nothing along an axis that grows."""
    return any(axis.antialias and _may_shrink(axis) for axis in found)


def _may_shrink(axis: Axis) -> bool:
    return bool(axis.outputs < axis.inputs) if axis.is_known else (axis.factor or 0) < 1


def _follows_sizes(axis: Axis) -> bool:
    """Whether the outputs lie as far apart as they would if only their number had been given."""
    if axis.factor is None or axis.is_unchanged or axis.factor.is_integer():
        return True
    return axis.is_known and axis.inputs / axis.outputs == 1 / axis.factor


def _onnx_scale(axis: Axis) -> float:
    return 1.0 if axis.is_unchanged or axis.factor is None else axis.factor


def _follows_onnx_scale(axis: Axis) -> bool:
    """ONNX holds a scale in float32, and a runtime may copy an axis whose size does not change."""
    scale = _onnx_scale(axis)
    if not axis.is_known:
        return (256 * scale).is_integer() and not 1 < scale < 1.5
    products = axis.inputs * float(np.float32(scale)), np.float32(axis.inputs) * np.float32(scale)
    changes = scale == 1 or axis.inputs != axis.outputs
    return changes and all(int(product) == axis.outputs for product in products)


def _resize_options(found: list[Axis]) -> dict[str, Any] | None:
    """Returns the attributes of ONNX's Resize, or None if no attributes give our numbers."""
    mode, corners = found[0].mode, found[0].align_corners
    if mode.startswith("nearest") and all(map(_has_no_close_tie, found)):
        rule = ("asymmetric", "floor") if mode == "nearest" else ("half_pixel", "round_prefer_ceil")
        return {
            "mode": "nearest",
            "coordinate_transformation_mode": rule[0],
            "nearest_mode": rule[1],
        }
    # OpenVINO ignores Resize's `antialias`, without a word.
    is_linear = mode == "bilinear" and not _is_antialiased(found)
    is_cubic = mode == "bicubic" and len(found) == 2 and not found[0].antialias
    # ONNX Runtime moves a cubic Resize's channels last, and then refuses it if it shrinks the map.
    if is_linear or (is_cubic and not any(map(_may_shrink, found))):
        placing = "align_corners" if corners else "half_pixel"
        return {"mode": mode.removeprefix("bi"), "coordinate_transformation_mode": placing}
    return None


def _has_no_close_tie(axis: Axis) -> bool:
    """Whether every runtime picks our pixels, however it rounds a position near a pixel's edge."""
    if not axis.is_known:
        return axis.factor is not None and math.log2(axis.factor).is_integer()
    scale = axis.factor or axis.outputs / axis.inputs
    if math.log2(scale).is_integer():
        return True
    centres = np.arange(axis.outputs) + 0.5 * (axis.mode == "nearest-exact")
    positions = centres[centres > 0] / scale
    return bool((abs(positions - positions.round()) > positions * 1e-6).all())


def _axis_by_axis(features: tf.Tensor, found: list[Axis]) -> tf.Tensor:
    # Steps that shrink come first. The step along rows costs most, so it gets the smallest map.
    def turn(place: int) -> int:
        axis = found[place - 1]
        return place - 10 if axis.is_known and axis.outputs < axis.inputs else -place

    for place in sorted(range(1, len(found) + 1), key=turn):
        if not (axis := found[place - 1]).is_unchanged:
            shape = sizes(features, len(found) + 2)
            outer, inner = math.prod(shape[:place]), math.prod(shape[place + 1 :])
            if tf.is_tensor(inner) or inner >= _THIN:
                rows = _resized(reshape_keeping_zeros(features, [outer, axis.inputs, inner]), axis)
            else:  # Runtimes transpose two axes several times faster than three.
                columns = tf.transpose(
                    reshape_keeping_zeros(features, [outer, axis.inputs * inner])
                )
                columns = _resized(
                    reshape_keeping_zeros(columns, [1, axis.inputs, inner * outer]), axis
                )
                rows = tf.transpose(reshape_keeping_zeros(columns, [axis.outputs * inner, outer]))
            features = reshape_keeping_zeros(
                rows, [*shape[:place], axis.outputs, *shape[place + 1 :]]
            )
    return features


def _resized(rows: tf.Tensor, axis: Axis) -> tf.Tensor:
    """Resizes the middle one of three axes."""
    is_nearest = axis.mode.startswith("nearest")
    # With known sizes, the tables are worked out now, and the file holds only their values.
    with tf.init_scope() if axis.is_known else contextlib.nullcontext():
        tables = [axis.nearest()] if is_nearest else _blocks(axis)
    pixels, *weights = (tf.constant(x.numpy()) if axis.is_known else x for x in tables)
    reads_all_in_order = axis.is_known and np.array_equal(tables[0], np.arange(axis.inputs))
    read = rows if reads_all_in_order else tf.gather(rows, pixels, axis=1)
    if is_nearest:
        return read
    (outer, _, inner), (blocks, size, span) = sizes(rows, 3), sizes(weights[0], 3)
    sums = tf.matmul(
        as_position(weights[0]), reshape_keeping_zeros(read, [outer, blocks, span, inner])
    )
    sums = reshape_keeping_zeros(sums, [outer, blocks * size, inner])
    return sums if (blocks * size == axis.outputs) is True else sums[:, : axis.outputs]


def _blocks(axis: Axis) -> list[tf.Tensor]:
    """Returns the pixels that each block reads, in one list, and `[blocks, outputs, pixels]`."""
    size = _block_size(axis.outputs)
    count = (axis.outputs + size - 1) // size
    # The last block is filled with copies of the last output.
    outputs = tf.minimum(tf.range(count * size), axis.outputs - 1)
    pixels, weights = (
        tf.reshape(tf.gather(x, outputs, axis=1), [-1, count, size, 1])
        for x in axis.taps(tf.float32)
    )
    first = pixels[0, :, :1]
    steps = tf.range(tf.reduce_max(pixels - first) + 1)
    matrix = tf.reduce_sum(weights * tf.cast(tf.equal(pixels - first, steps), tf.float32), 0)
    return [tf.reshape(tf.minimum(first + steps, axis.inputs - 1), [-1]), matrix]


def _block_size(outputs: Size) -> int:
    """A size that divides the outputs saves a copy."""
    if tf.is_tensor(outputs):
        return _BLOCK
    fitting = (n for n in range(_BLOCK // 2, 2 * _BLOCK) if outputs % n == 0)
    return int(min(fitting, key=lambda n: abs(n - _BLOCK), default=min(outputs, _BLOCK)))
