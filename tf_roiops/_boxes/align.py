"""RoIAlign on one map, on a pyramid, and for rotated boxes."""

from collections.abc import Mapping, Sequence
from typing import Any

from tf_roiops._boxes import onnx
from tf_roiops._boxes.call import Pooled, box_op, pool, scales
from tf_roiops._boxes.twins import ops as twins
from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair
from tf_roiops._core.tensors import TensorLike

_ROI_ALIGN = box_op("RoiopsRoiAlign", twins.roi_align, "RoIAlign", onnx=onnx.roi_align)
_MULTILEVEL = box_op(
    "RoiopsMultilevelRoiAlign",
    twins.multilevel_roi_align,
    "MultilevelRoIAlign",
    onnx=onnx.multilevel_roi_align,
)
_ROTATED = box_op("RoiopsRoiAlignRotated", twins.roi_align_rotated, "RoIAlignRotated", columns=5)
_MULTILEVEL_ROTATED = box_op(
    "RoiopsMultilevelRoiAlignRotated",
    twins.multilevel_roi_align_rotated,
    "MultilevelRoIAlignRotated",
    columns=5,
)


def roi_align(
    features: TensorLike,
    boxes: TensorLike,
    output_size: Pair,
    *,
    spatial_scale: float = 1.0,
    sampling_ratio: Pair = 0,
    aligned: bool = True,
    mode: str = "avg",
    box_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    image_size: TensorLike | None = None,
    box_gradients: bool = False,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Pools bilinear samples over a grid of bins inside each box.

    Pixel i spans [i, i + 1), so with `aligned=True` coordinate 2.5 reads pixel 2 exactly. A sample
    more than a pixel off the map counts as 0. Gradients reach `features`, and `boxes` on request.

    >>> ramp = tf.tile(tf.range(8.0)[None, None, :, None], [1, 8, 1, 1])
    >>> roi_align(ramp, [[1, 1, 5, 5]], (1, 2))[0, 0, :, 0].numpy().tolist()
    [1.5, 3.5]

    Args:
        features: `[batch, height, width, channels]`. Integers are taken as float32.
        boxes: `[K, 5]` with the image index first; `[K, 4]`, alone if the batch is 1; a list with
            an `[N, 4]` array for each image; `[batch, N, 4]`; or ragged `[batch, None, 4]`. Image
            index -1 marks padding, which gives zeros.
        output_size: The number of bins: an int or `(rows, columns)`.
        spatial_scale: Map pixels per unit of the boxes, such as 1 / 16.
        sampling_ratio: Samples per bin along each axis: an int or `(y, x)`. With 0 or -1 it is the
            bin's size in pixels, rounded up.
        aligned: If False, the legacy rule: no half-pixel shift, and boxes of at least a pixel.
        mode: "avg" or "max" over a bin's samples.
        box_indices: The image of each of `[K, 4]` boxes.
        boxes_per_image: How many of `[K, 4]` boxes, sorted by image, each image has; or how many
            rows of `[batch, N, 4]` are not padding.
        box_format: "xyxy", "yxyx", "xywh", "center_xywh", "center_yxhw", "rel_xyxy", "rel_yxyx",
            "rel_xywh" or "rel_center_xywh".
        image_size: `(height, width)`, which the "rel_" formats need. May be a tensor.
        box_gradients: Whether the coordinates of `boxes` get gradients, as in a spatial
            transformer. Two-stage detectors rely on getting none.
        data_format: "channels_last" or "channels_first", for `features` and the result.
        name: A name for the op.

    Returns:
        `[K, rows, columns, channels]` in the type of `features`. For batched or ragged boxes, their
        two leading dimensions take the place of `K`.
    """
    attributes = {
        "spatial_scale": scales("spatial_scale", [spatial_scale])[0],
        **_sampling(sampling_ratio, aligned, box_gradients),
        "mode": arguments.choice("mode", mode, ("avg", "max")),
    }
    return pool(
        _ROI_ALIGN,
        features,
        boxes,
        output_size,
        attributes,
        box_indices=box_indices,
        boxes_per_image=boxes_per_image,
        box_format=box_format,
        image_size=image_size,
        data_format=data_format,
        name=name,
    )


def multilevel_roi_align(
    features: Sequence[TensorLike] | Mapping[Any, TensorLike],
    boxes: TensorLike,
    output_size: Pair,
    *,
    spatial_scales: Sequence[float] | Mapping[Any, float],
    sampling_ratio: Pair = 0,
    aligned: bool = True,
    canonical_size: float = 224,
    canonical_level: int = 4,
    levels: TensorLike | None = None,
    box_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    image_size: TensorLike | None = None,
    box_gradients: bool = False,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Averages each box as `roi_align` does, on the level of a pyramid that suits its size.

    A box goes to level `floor(canonical_level + log2(sqrt(area) / canonical_size))`, or the nearest
    there is, where level k has scale 2^-k. Results keep the order of `boxes`. The arguments that
    are not listed here are those of `roi_align`.

    >>> pyramid = [tf.fill([1, 64, 64, 1], 3.0), tf.fill([1, 32, 32, 1], 4.0)]
    >>> boxes = [[0, 0, 224, 224], [0, 0, 50, 50]]
    >>> pooled = multilevel_roi_align(pyramid, boxes, 1, spatial_scales=[1 / 8, 1 / 16])
    >>> pooled[:, 0, 0, 0].numpy().round(3).tolist()
    [4.0, 3.0]

    Args:
        features: A list of maps, finest first, or a dict of them.
        spatial_scales: The scale of each map: a list, or a dict, which may leave out maps that
            are not to be used. Consecutive powers of two, unless `levels` is given.
        canonical_size: The side of a box that belongs to `canonical_level`.
        canonical_level: See above.
        levels: For each box, the position of its map, finest first. Replaces the size rule.
    """
    maps, ordered = _finest_first(features, spatial_scales)
    attributes = {
        "spatial_scales": scales("spatial_scales", ordered),
        **_sampling(sampling_ratio, aligned, box_gradients),
        **_size_rule(canonical_size, canonical_level),
    }
    return pool(
        _MULTILEVEL,
        maps,
        boxes,
        output_size,
        attributes,
        levels=levels,
        box_indices=box_indices,
        boxes_per_image=boxes_per_image,
        box_format=box_format,
        image_size=image_size,
        data_format=data_format,
        name=name,
    )


def roi_align_rotated(
    features: TensorLike,
    boxes: TensorLike,
    output_size: Pair,
    *,
    spatial_scale: float = 1.0,
    sampling_ratio: Pair = 0,
    aligned: bool = True,
    clockwise: bool = False,
    angle_unit: str = "radians",
    box_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    box_gradients: bool = False,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Averages bilinear samples over a grid of bins inside each rotated box.

    The arguments that are not listed here are those of `roi_align`.

    >>> ramp = tf.tile(tf.range(8.0)[None, None, :, None], [1, 8, 1, 1])
    >>> pooled = roi_align_rotated(ramp, [[3, 3, 4, 4, 180]], (1, 2), angle_unit="degrees")
    >>> pooled[0, 0, :, 0].numpy().round(3).tolist()
    [3.5, 1.5]

    Args:
        boxes: In any layout of `roi_align`, with `(centre x, centre y, width, height, angle)` in
            place of the four coordinates.
        clockwise: Which way a positive angle turns the box on screen, where y points down.
        angle_unit: "radians" or "degrees".
    """
    attributes = {
        "spatial_scale": scales("spatial_scale", [spatial_scale])[0],
        **_sampling(sampling_ratio, aligned, box_gradients),
        **arguments.angles(clockwise, angle_unit),
    }
    return pool(
        _ROTATED,
        features,
        boxes,
        output_size,
        attributes,
        columns=5,
        box_indices=box_indices,
        boxes_per_image=boxes_per_image,
        data_format=data_format,
        name=name,
    )


def multilevel_roi_align_rotated(
    features: Sequence[TensorLike] | Mapping[Any, TensorLike],
    boxes: TensorLike,
    output_size: Pair,
    *,
    spatial_scales: Sequence[float] | Mapping[Any, float],
    sampling_ratio: Pair = 0,
    aligned: bool = True,
    clockwise: bool = False,
    angle_unit: str = "radians",
    canonical_size: float = 224,
    canonical_level: int = 4,
    levels: TensorLike | None = None,
    box_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    box_gradients: bool = False,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Averages each rotated box on the level of a pyramid that suits its size.

    The level is chosen as in `multilevel_roi_align`, with width times height as the area, and the
    box is then pooled as in `roi_align_rotated`. The arguments are those of these two functions.

    >>> pyramid = [tf.fill([1, 64, 64, 1], 3.0), tf.fill([1, 32, 32, 1], 4.0)]
    >>> boxes = [[256, 256, 300, 200, 0.5], [256, 256, 60, 40, 0.5]]
    >>> pooled = multilevel_roi_align_rotated(pyramid, boxes, 1, spatial_scales=[1 / 8, 1 / 16])
    >>> pooled[:, 0, 0, 0].numpy().round(3).tolist()
    [4.0, 3.0]
    """
    maps, ordered = _finest_first(features, spatial_scales)
    attributes = {
        "spatial_scales": scales("spatial_scales", ordered),
        **_sampling(sampling_ratio, aligned, box_gradients),
        **_size_rule(canonical_size, canonical_level),
        **arguments.angles(clockwise, angle_unit),
    }
    return pool(
        _MULTILEVEL_ROTATED,
        maps,
        boxes,
        output_size,
        attributes,
        columns=5,
        levels=levels,
        box_indices=box_indices,
        boxes_per_image=boxes_per_image,
        data_format=data_format,
        name=name,
    )


def _size_rule(canonical_size: float, canonical_level: int) -> dict[str, Any]:
    return {
        "canonical_size": arguments.number("canonical_size", canonical_size),
        "canonical_level": arguments.integer("canonical_level", canonical_level),
    }


def _sampling(sampling_ratio: Pair, aligned: bool, box_gradients: bool) -> dict[str, Any]:
    return {
        "sampling_ratio": arguments.pair("sampling_ratio", sampling_ratio),
        "aligned": arguments.flag("aligned", aligned),
        "box_gradients": arguments.flag("box_gradients", box_gradients),
    }


def _finest_first(features: Any, given: Any) -> tuple[list[TensorLike], list[Any]]:
    if isinstance(features, Mapping) and isinstance(given, Mapping):
        # Keys are compared as text because a layer's config is stored as JSON. They are ordered by
        # scale because tf.function and Keras do not keep the order of a dict.
        maps = {str(key): value for key, value in features.items()}
        named = {str(key): arguments.number("spatial_scales", s) for key, s in given.items()}
        if not maps.keys() >= named.keys():
            raise ValueError(
                f"features has the keys {sorted(maps)}, but spatial_scales has {sorted(named)}."
            )
        keys = sorted(named, key=lambda key: (-named[key], key))
        features, given = [maps[key] for key in keys], [named[key] for key in keys]
    if (
        not isinstance(features, Sequence)
        or isinstance(given, Mapping)
        or not hasattr(given, "__len__")
    ):
        raise TypeError(
            "features and spatial_scales must both be lists or both be dicts, got "
            f"{type(features).__name__} and {type(given).__name__}."
        )
    if not features:
        raise ValueError("features must hold at least one map, got none.")
    return list(features), list(given)
