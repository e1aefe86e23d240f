"""RoIAlign on one map, on a pyramid, and for rotated boxes."""

from collections.abc import Mapping, Sequence
from typing import Any

from tf_roiops._boxes.call import Pooled, box_op, pool, scales
from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair
from tf_roiops._core.stock import TensorLike

_ROI_ALIGN = box_op("RoiopsRoiAlign", "RoIAlign")
_MULTILEVEL = box_op("RoiopsMultilevelRoiAlign", "MultilevelRoIAlign")
_ROTATED = box_op("RoiopsRoiAlignRotated", "RoIAlignRotated", columns=5)
_MULTILEVEL_ROTATED = box_op(
    "RoiopsMultilevelRoiAlignRotated", "MultilevelRoIAlignRotated", columns=5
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
    """Crops each box out of a feature map, and resizes it to a fixed grid of bins.

    This is RoIAlign from Mask R-CNN (He et al., 2017). Each bin is the mean of a few bilinear
    samples. Pixel i covers the coordinates from i to i + 1, so coordinate 2.5 reads pixel 2
    exactly. A sample more than one pixel off the map counts as 0.

    Args:
        features: A feature map of shape `[batch, height, width, channels]`.
        boxes: Boxes in image pixels. The shape is `[batch, N, 4]`; or `[K, 5]`, with each box's
            image index first; or `[K, 4]`, with `box_indices` or `boxes_per_image` unless the batch
            is 1. A ragged tensor, or a list with an array for each image, also works.
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        sampling_ratio: The samples in a bin along each axis, as an int or `(y, x)`. With 0 or -1,
            it is the bin's size in pixels, rounded up.
        aligned: Whether pixel centres lie at 0.5, 1.5 and so on, as in detectron2. False gives
            torchvision's default, which has no half-pixel shift and makes each box at least one
            pixel large.
        mode: "avg" takes the mean of a bin's samples, and "max" takes the largest.
        box_indices: Integers of shape `[K]` that give each box's image. An index of -1 marks
            padding, which gives zeros.
        boxes_per_image: Integers of shape `[batch]`. They count each image's boxes, which must be
            sorted by image. For batched boxes, they count the rows that are not padding.
        box_format: The order of the four coordinates: "xyxy", "yxyx", "xywh", "center_xywh" or
            "center_yxhw". The formats "rel_xyxy", "rel_yxyx", "rel_xywh" and "rel_center_xywh" are
            fractions of the image's size.
        image_size: The `(height, width)` of the image, which only the "rel_" formats need. It may
            be a tensor.
        box_gradients: Whether the boxes get gradients, as a spatial transformer needs. Two-stage
            detectors expect none.
        data_format: "channels_last" or "channels_first", for the features and the result.
        name: A name for the op.

    Returns:
        `[K, rows, columns, channels]`, in the type of `features`. For batched or ragged boxes,
        `batch, N` takes the place of `K`.

    Examples:
        >>> ramp = tf.tile(tf.range(8.0)[None, None, :, None], [1, 8, 1, 1])
        >>> roi_align(ramp, [[1, 1, 5, 5]], (1, 2))[0, 0, :, 0].numpy().tolist()
        [1.5, 3.5]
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
    """Applies `roi_align` to each box on the level of a feature pyramid that suits its size.

    As in Feature Pyramid Networks (Lin et al., 2017), a box goes to level `floor(canonical_level +
    log2(sqrt(area) / canonical_size))`, or to the nearest level that exists. Level k has stride
    2^k. The results keep the order of the boxes.

    Args:
        features: A list of feature maps, finest first, or a dict of them. Each has shape
            `[batch, height, width, channels]`.
        boxes: Boxes in image pixels. The shape is `[batch, N, 4]`; or `[K, 5]`, with each box's
            image index first; or `[K, 4]`, with `box_indices` or `boxes_per_image` unless the batch
            is 1. A ragged tensor, or a list with an array for each image, also works.
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scales: The scale of each map, such as `[1 / 4, 1 / 8, 1 / 16]`. Give a dict if
            `features` is a dict; a map without a scale is not used. The scales must be consecutive
            powers of two, unless `levels` is given.
        sampling_ratio: The samples in a bin along each axis, as an int or `(y, x)`. With 0 or -1,
            it is the bin's size in pixels, rounded up.
        aligned: Whether pixel centres lie at 0.5, 1.5 and so on, as in detectron2. False gives
            torchvision's default, which has no half-pixel shift and makes each box at least one
            pixel large.
        canonical_size: The side, in image pixels, of a box that belongs to `canonical_level`.
        canonical_level: The level that a box of `canonical_size` goes to. Level 4 has stride 16.
        levels: An integer for each box that chooses its map, where 0 is the finest. It replaces the
            choice by size.
        box_indices: Integers of shape `[K]` that give each box's image. An index of -1 marks
            padding, which gives zeros.
        boxes_per_image: Integers of shape `[batch]`. They count each image's boxes, which must be
            sorted by image. For batched boxes, they count the rows that are not padding.
        box_format: The order of the four coordinates: "xyxy", "yxyx", "xywh", "center_xywh" or
            "center_yxhw". The formats "rel_xyxy", "rel_yxyx", "rel_xywh" and "rel_center_xywh" are
            fractions of the image's size.
        image_size: The `(height, width)` of the image, which only the "rel_" formats need. It may
            be a tensor.
        box_gradients: Whether the boxes get gradients, as a spatial transformer needs. Two-stage
            detectors expect none.
        data_format: "channels_last" or "channels_first", for the features and the result.
        name: A name for the op.

    Returns:
        `[K, rows, columns, channels]`, in the type of `features`. For batched or ragged boxes,
        `batch, N` takes the place of `K`.

    Examples:
        >>> pyramid = [tf.fill([1, 64, 64, 1], 3.0), tf.fill([1, 32, 32, 1], 4.0)]
        >>> boxes = [[0, 0, 224, 224], [0, 0, 50, 50]]
        >>> pooled = multilevel_roi_align(pyramid, boxes, 1, spatial_scales=[1 / 8, 1 / 16])
        >>> pooled[:, 0, 0, 0].numpy().round(3).tolist()
        [4.0, 3.0]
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
    """Crops each rotated box out of a feature map, and resizes it to an upright grid of bins.

    The samples are those of `roi_align`, turned about the box's centre.

    Args:
        features: A feature map of shape `[batch, height, width, channels]`.
        boxes: Boxes in image pixels, as `(centre x, centre y, width, height, angle)`. The shape is
            `[batch, N, 5]`; or `[K, 6]`, with each box's image index first; or `[K, 5]`, with
            `box_indices` or `boxes_per_image` unless the batch is 1. A ragged tensor, or a list
            with an array for each image, also works.
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        sampling_ratio: The samples in a bin along each axis, as an int or `(y, x)`. With 0 or -1,
            it is the bin's size in pixels, rounded up.
        aligned: Whether pixel centres lie at 0.5, 1.5 and so on, as in detectron2. False gives
            torchvision's default, which has no half-pixel shift and makes each box at least one
            pixel large.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        box_indices: Integers of shape `[K]` that give each box's image. An index of -1 marks
            padding, which gives zeros.
        boxes_per_image: Integers of shape `[batch]`. They count each image's boxes, which must be
            sorted by image. For batched boxes, they count the rows that are not padding.
        box_gradients: Whether the boxes get gradients, as a spatial transformer needs. Two-stage
            detectors expect none.
        data_format: "channels_last" or "channels_first", for the features and the result.
        name: A name for the op.

    Returns:
        `[K, rows, columns, channels]`, in the type of `features`. For batched or ragged boxes,
        `batch, N` takes the place of `K`.

    Examples:
        >>> ramp = tf.tile(tf.range(8.0)[None, None, :, None], [1, 8, 1, 1])
        >>> pooled = roi_align_rotated(ramp, [[3, 3, 4, 4, 180]], (1, 2), angle_unit="degrees")
        >>> pooled[0, 0, :, 0].numpy().round(3).tolist()
        [3.5, 1.5]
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
    """Applies `roi_align_rotated` to each box on the level of a pyramid that suits its size.

    The level is chosen as in `multilevel_roi_align`, with the width times the height as the area.

    Args:
        features: A list of feature maps, finest first, or a dict of them. Each has shape
            `[batch, height, width, channels]`.
        boxes: Boxes in image pixels, as `(centre x, centre y, width, height, angle)`. The shape is
            `[batch, N, 5]`; or `[K, 6]`, with each box's image index first; or `[K, 5]`, with
            `box_indices` or `boxes_per_image` unless the batch is 1. A ragged tensor, or a list
            with an array for each image, also works.
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scales: The scale of each map, such as `[1 / 4, 1 / 8, 1 / 16]`. Give a dict if
            `features` is a dict; a map without a scale is not used. The scales must be consecutive
            powers of two, unless `levels` is given.
        sampling_ratio: The samples in a bin along each axis, as an int or `(y, x)`. With 0 or -1,
            it is the bin's size in pixels, rounded up.
        aligned: Whether pixel centres lie at 0.5, 1.5 and so on, as in detectron2. False gives
            torchvision's default, which has no half-pixel shift and makes each box at least one
            pixel large.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        canonical_size: The side, in image pixels, of a box that belongs to `canonical_level`.
        canonical_level: The level that a box of `canonical_size` goes to. Level 4 has stride 16.
        levels: An integer for each box that chooses its map, where 0 is the finest. It replaces the
            choice by size.
        box_indices: Integers of shape `[K]` that give each box's image. An index of -1 marks
            padding, which gives zeros.
        boxes_per_image: Integers of shape `[batch]`. They count each image's boxes, which must be
            sorted by image. For batched boxes, they count the rows that are not padding.
        box_gradients: Whether the boxes get gradients, as a spatial transformer needs. Two-stage
            detectors expect none.
        data_format: "channels_last" or "channels_first", for the features and the result.
        name: A name for the op.

    Returns:
        `[K, rows, columns, channels]`, in the type of `features`. For batched or ragged boxes,
        `batch, N` takes the place of `K`.

    Examples:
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
