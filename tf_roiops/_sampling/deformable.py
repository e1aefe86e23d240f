"""Weighted sums of samples: the cores of deformable attention and of DCNv3 and DCNv4."""

import functools
from collections.abc import Sequence

import numpy as np

from tf_roiops._core import arguments, rounding
from tf_roiops._core.arguments import Pair
from tf_roiops._core.batches import all_but
from tf_roiops._core.misfits import misplaced_channels
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.reading import Reader, precision_of
from tf_roiops._core.shapes import is_array, shape_of
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._core.vectorizing import as_more_images
from tf_roiops._core.window import Padding, window_attributes

ATTENTION_MODES = ("bilinear", "discrete")
JOIN_LEVELS = "Flatten the pixels of each level, and concatenate the levels along axis 1."

_ATTENTION = NativeOp(
    "RoiopsDeformAttention",
    layer="DeformAttention",
    vectorize=functools.partial(as_more_images, common="level_shapes"),
    batched=all_but("level_shapes"),
)
_AGGREGATE = NativeOp(
    "RoiopsDeformAggregate",
    layer="DeformAggregate",
    vectorize=as_more_images,
    misfits=misplaced_channels(["offsets", "weights"], ["features", "offsets", "weights"]),
)


def deform_attention(
    values: TensorLike,
    locations: TensorLike,
    weights: TensorLike,
    *,
    level_shapes: TensorLike,
    points_per_level: Sequence[int] | None = None,
    mode: str = "bilinear",
    name: str | None = None,
) -> Array:
    """Multi-scale deformable attention: each head of a query sums weighted samples of a pyramid.

    The samples are never stored. Gradients reach all three tensors. A location that is not finite
    gives NaN for its own query and head.

    Args:
        values: `[batch, pixels, heads, depth]`. The pixels run row by row, and one level follows
            another.
        locations: `[batch, queries, heads, levels, points, 2]` as **(x, y)**, where 0 and 1 are a
            map's edges. There are zeros around each map.
        weights: `[batch, queries, heads, levels, points]`. They are used as given, with no softmax.
        level_shapes: `[levels, 2]` as (height, width). As a tensor, it lets one trace serve images
            of any size.
        points_per_level: A count for each level. The levels and points of `locations` and `weights`
            are then one axis.
        mode: "bilinear", or "discrete" to read one pixel as RT-DETRv2 does.
        name: A name for the op.

    Returns:
        `[batch, queries, heads * depth]` in the type of `values`.

    Examples:
        >>> values = tf.reshape([0.0, 2.0, 10.0], [1, 3, 1, 1])
        >>> centres, weights = tf.fill([1, 1, 1, 2, 1, 2], 0.5), tf.fill([1, 1, 1, 2, 1], 0.5)
        >>> attended = deform_attention(values, centres, weights, level_shapes=[(1, 2), (1, 1)])
        >>> attended.numpy().tolist()
        [[[5.5]]]
    """
    attributes = {
        "points_per_level": [] if points_per_level is None else counts_of(points_per_level),
        "mode": arguments.choice("mode", mode, ATTENTION_MODES),
    }
    read = _ATTENTION.reader(values, locations, weights, level_shapes)
    pixels = read.map("values", values, cure=JOIN_LEVELS)
    shapes = read_level_shapes(read, level_shapes)
    inputs = {
        "values": pixels,
        "locations": on_levels(read, "locations", locations, pixels, shapes),
        "weights": read.positions("weights", weights, pixels),
        "level_shapes": shapes,
    }
    if not is_array(level_shapes):
        _check_area(read.stock.known_value(shapes), pixels)
    return _ATTENTION(inputs, attributes, name)


def counts_of(points: Sequence[int], name: str = "points_per_level") -> list[int]:
    if isinstance(points, str) or not hasattr(points, "__len__") or not len(points):
        raise ValueError(f"{name} must hold a count for each level, got {points!r}.")
    return [arguments.integer(name, count) for count in points]


def read_level_shapes(read: Reader, level_shapes: TensorLike) -> Array:
    if level_shapes is None:
        raise TypeError("level_shapes must hold each level's (height, width), got None.")
    return read.indices("level_shapes", level_shapes)[0]


def on_levels(read: Reader, name: str, given: TensorLike, values: Array, shapes: Array) -> Array:
    """Reads positions that run from 0 to 1 across each level."""
    tensor = read.real(name, given, precision_of(values))
    if rounding.may_refuse(tensor):
        known = read.stock.known_value(shapes)
        # If the shapes are unknown, the pixels of all levels together bound every side.
        sides = [shape_of(values)[1]] if known is None else np.ravel(known).tolist()
        rounding.refuse_unless_small(name, tensor, sides)
    return read.positions(name, tensor, values)


def _check_area(shapes: np.ndarray | None, values: Array) -> None:
    """The kernel checks too, but only when it runs, and on a GPU it cannot raise."""
    if shapes is None or shapes.shape[1:] != (2,) or shape_of(values).rank != 4:
        return
    area = sum(height * width for height, width in shapes.tolist())
    if shape_of(values)[1] not in (None, area):
        raise ValueError(
            f"level_shapes {shapes.tolist()} add up to {area} pixels, but values {values.shape} "
            f"has {values.shape[1]}."
        )


def deform_aggregate(
    features: TensorLike,
    offsets: TensorLike,
    weights: TensorLike,
    kernel_size: Pair,
    *,
    strides: Pair = 1,
    padding: Padding = "SAME",
    dilations: Pair = 1,
    offset_scale: float = 1.0,
    remove_center: bool = False,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Array:
    """Sums weighted samples around each pixel, which is the core of DCNv3 and DCNv4.

    **The taps run column by column, and each offset is (x, y).** Both differ from `deform_conv2d`.
    The map is surrounded by zeros. All three tensors have gradients.

    Args:
        features: `[batch, height, width, groups * depth]`. Integers are taken as float32.
        offsets: `[batch, output height, output width, groups * taps * 2]`, in pixels.
        weights: `[batch, output height, output width, groups * taps]`. They are used as given, so
            apply DCNv3's softmax yourself.
        kernel_size: The size of the kernel, as an int or `(y, x)`.
        strides: The step between outputs, as an int or `(y, x)`.
        padding: "SAME", "VALID", an int, `(y, x)` or `((top, bottom), (left, right))`.
        dilations: The step between taps, as an int or `(y, x)`.
        offset_scale: A factor for the offsets, and for each tap's distance from the window's
            centre.
        remove_center: Whether to leave out the middle tap of an odd kernel.
        data_format: "channels_last" or "channels_first", for all three tensors and the result.
        name: A name for the op.

    Returns:
        `[batch, output height, output width, groups * depth]` in the type of `features`.

    Examples:
        >>> ramp, still = tf.range(4.0)[None, None, :, None], tf.zeros([1, 1, 4, 6])
        >>> sums = deform_aggregate(ramp, still, tf.ones([1, 1, 4, 3]), (1, 3))
        >>> sums[0, 0, :, 0].numpy().tolist()
        [1.0, 3.0, 6.0, 5.0]
    """
    attributes = {
        "channels_first": arguments.is_channels_first(data_format),
        **window_attributes(strides, padding, dilations),
        "kernel_size": arguments.pair("kernel_size", kernel_size),
        "offset_scale": arguments.number("offset_scale", offset_scale),
        "remove_center": arguments.flag("remove_center", remove_center),
    }
    read = _AGGREGATE.reader(features, offsets, weights)
    image = read.map("features", features)
    inputs = {
        "features": image,
        "offsets": read.positions("offsets", offsets, image),
        "weights": read.positions("weights", weights, image),
    }
    return _AGGREGATE(inputs, attributes, name)
