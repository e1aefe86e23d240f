"""RoI max pooling, and the position-sensitive ops of R-FCN."""

from tf_roiops._boxes.call import Pooled, box_op, pool, scales
from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair
from tf_roiops._core.stock import TensorLike

_ROI_POOL = box_op("RoiopsRoiPool", "RoIPool")
_PS_ROI_POOL = box_op("RoiopsPsRoiPool", "PSRoIPool")
_PS_ROI_ALIGN = box_op("RoiopsPsRoiAlign", "PSRoIAlign")
_DEFORMABLE = box_op("RoiopsDeformPsRoiPool", "DeformPSRoIPool")


def roi_pool(
    features: TensorLike,
    boxes: TensorLike,
    output_size: Pair,
    *,
    spatial_scale: float = 1.0,
    box_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    image_size: TensorLike | None = None,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Takes the largest pixel of each bin of each box, as in Fast R-CNN (Girshick, 2015).

    Boxes are rounded to whole pixels and include both ends. An empty bin gives 0. The gradient goes
    to a bin's first largest pixel in row-major order.

    Args:
        features: A feature map of shape `[batch, height, width, channels]`.
        boxes: Boxes in image pixels. The shape is `[batch, N, 4]`; or `[K, 5]`, with each box's
            image index first; or `[K, 4]`, with `box_indices` or `boxes_per_image` unless the batch
            is 1. A ragged tensor, or a list with an array for each image, also works.
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        box_indices: Integers of shape `[K]` that give each box's image. An index of -1 marks
            padding, which gives zeros.
        boxes_per_image: Integers of shape `[batch]`. They count each image's boxes, which must be
            sorted by image. For batched boxes, they count the rows that are not padding.
        box_format: The order of the four coordinates: "xyxy", "yxyx", "xywh", "center_xywh" or
            "center_yxhw". The formats "rel_xyxy", "rel_yxyx", "rel_xywh" and "rel_center_xywh" are
            fractions of the image's size.
        image_size: The `(height, width)` of the image, which only the "rel_" formats need. It may
            be a tensor.
        data_format: "channels_last" or "channels_first", for the features and the result.
        name: A name for the op.

    Returns:
        `[K, rows, columns, channels]`, in the type of `features`. For batched or ragged boxes,
        `batch, N` takes the place of `K`.

    Examples:
        >>> ramp = tf.tile(tf.range(8.0)[None, None, :, None], [1, 8, 1, 1])
        >>> roi_pool(ramp, [[1, 1, 4, 4]], (1, 2))[0, 0, :, 0].numpy().tolist()
        [2.0, 4.0]
    """
    attributes = {"spatial_scale": scales("spatial_scale", [spatial_scale])[0]}
    return pool(
        _ROI_POOL,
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


def ps_roi_pool(
    features: TensorLike,
    boxes: TensorLike,
    output_size: Pair,
    *,
    spatial_scale: float = 1.0,
    group_size: Pair | None = None,
    convention: str = "mxnet",
    box_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    image_size: TensorLike | None = None,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Averages each bin of each box in channels of its own, as in R-FCN (Dai et al., 2016).

    A grid of cells lies over the bins. Output channel `d` of a bin in cell `(y, x)` reads input
    channel `(d * cell rows + y) * cell columns + x`.

    Args:
        features: A feature map of shape `[batch, height, width, channels]`.
        boxes: Boxes in image pixels. The shape is `[batch, N, 4]`; or `[K, 5]`, with each box's
            image index first; or `[K, 4]`, with `box_indices` or `boxes_per_image` unless the batch
            is 1. A ragged tensor, or a list with an array for each image, also works.
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        group_size: The grid of cells that have channels of their own, as an int or
            `(rows, columns)`. The default is `output_size`. The number of cells must divide the
            channels.
        convention: Whose bin edges to use: "mxnet", which are also Paddle's, or "torchvision".
        box_indices: Integers of shape `[K]` that give each box's image. An index of -1 marks
            padding, which gives zeros.
        boxes_per_image: Integers of shape `[batch]`. They count each image's boxes, which must be
            sorted by image. For batched boxes, they count the rows that are not padding.
        box_format: The order of the four coordinates: "xyxy", "yxyx", "xywh", "center_xywh" or
            "center_yxhw". The formats "rel_xyxy", "rel_yxyx", "rel_xywh" and "rel_center_xywh" are
            fractions of the image's size.
        image_size: The `(height, width)` of the image, which only the "rel_" formats need. It may
            be a tensor.
        data_format: "channels_last" or "channels_first", for the features and the result.
        name: A name for the op.

    Returns:
        `[K, rows, columns, channels / cells]`. For batched or ragged boxes, `batch, N` takes the
        place of `K`.

    Examples:
        >>> channel_numbers = tf.tile(tf.range(4.0)[None, None, None], [1, 8, 8, 1])
        >>> ps_roi_pool(channel_numbers, [[0, 0, 3, 3]], 2)[0, :, :, 0].numpy().tolist()
        [[0.0, 1.0], [2.0, 3.0]]
    """
    attributes = {
        "spatial_scale": scales("spatial_scale", [spatial_scale])[0],
        "group_size": _group_size(group_size, output_size),
        "convention": arguments.choice("convention", convention, ("mxnet", "torchvision")),
    }
    return pool(
        _PS_ROI_POOL,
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


def ps_roi_align(
    features: TensorLike,
    boxes: TensorLike,
    output_size: Pair,
    *,
    spatial_scale: float = 1.0,
    sampling_ratio: Pair = 0,
    box_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    image_size: TensorLike | None = None,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Samples each bin as `roi_align` does, in the channels that `ps_roi_pool` would read.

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
        box_indices: Integers of shape `[K]` that give each box's image. An index of -1 marks
            padding, which gives zeros.
        boxes_per_image: Integers of shape `[batch]`. They count each image's boxes, which must be
            sorted by image. For batched boxes, they count the rows that are not padding.
        box_format: The order of the four coordinates: "xyxy", "yxyx", "xywh", "center_xywh" or
            "center_yxhw". The formats "rel_xyxy", "rel_yxyx", "rel_xywh" and "rel_center_xywh" are
            fractions of the image's size.
        image_size: The `(height, width)` of the image, which only the "rel_" formats need. It may
            be a tensor.
        data_format: "channels_last" or "channels_first", for the features and the result.
        name: A name for the op.

    Returns:
        `[K, rows, columns, channels / (rows * columns)]`. For batched or ragged boxes, `batch,
        N` takes the place of `K`.

    Examples:
        >>> channel_numbers = tf.tile(tf.range(4.0)[None, None, None], [1, 8, 8, 1])
        >>> ps_roi_align(channel_numbers, [[0, 0, 4, 4]], 2)[0, :, :, 0].numpy().tolist()
        [[0.0, 1.0], [2.0, 3.0]]
    """
    attributes = {
        "spatial_scale": scales("spatial_scale", [spatial_scale])[0],
        "sampling_ratio": arguments.pair("sampling_ratio", sampling_ratio),
    }
    return pool(
        _PS_ROI_ALIGN,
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


def deform_ps_roi_pool(
    features: TensorLike,
    boxes: TensorLike,
    offsets: TensorLike | None,
    output_size: Pair,
    *,
    spatial_scale: float = 1.0,
    group_size: Pair | None = None,
    sampling_ratio: Pair = 4,
    offset_scale: float = 0.1,
    box_indices: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    image_size: TensorLike | None = None,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Pooled:
    """Pools position-sensitive bins that are moved by offsets (Dai et al., 2017).

    With `group_size=1`, this is deformable RoI pooling. A bin is the mean of those of its samples
    that lie on the map. The features and the offsets have gradients.

    Args:
        features: A feature map of shape `[batch, height, width, channels]`.
        boxes: Boxes in image pixels. The shape is `[batch, N, 4]`; or `[K, 5]`, with each box's
            image index first; or `[K, 4]`, with `box_indices` or `boxes_per_image` unless the batch
            is 1. A ragged tensor, or a list with an array for each image, also works.
        offsets: `[K, part rows, part columns, 2 * classes]`, or None to leave the bins in place.
            Each pair is **(x, y)**. The grid of parts lies over the bins, and the classes share the
            output's channels equally.
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        group_size: The grid of cells that have channels of their own, as an int or
            `(rows, columns)`. The default is `output_size`. The number of cells must divide the
            channels.
        sampling_ratio: The samples in a bin along each axis, at least 1.
        offset_scale: An offset of 1 moves a bin by this fraction of the box's size.
        box_indices: Integers of shape `[K]` that give each box's image. An index of -1 marks
            padding, which gives zeros.
        boxes_per_image: Integers of shape `[batch]`. They count each image's boxes, which must be
            sorted by image. For batched boxes, they count the rows that are not padding.
        box_format: The order of the four coordinates: "xyxy", "yxyx", "xywh", "center_xywh" or
            "center_yxhw". The formats "rel_xyxy", "rel_yxyx", "rel_xywh" and "rel_center_xywh" are
            fractions of the image's size.
        image_size: The `(height, width)` of the image, which only the "rel_" formats need. It may
            be a tensor.
        data_format: "channels_last" or "channels_first", for the features and the result.
        name: A name for the op.

    Returns:
        `[K, rows, columns, channels / cells]`. For batched or ragged boxes, `batch, N` takes the
        place of `K`.

    Examples:
        >>> ramp = tf.tile(tf.range(8.0)[None, None, :, None], [1, 8, 1, 1])
        >>> right = [[[[0.25, 0.0]]]]  # By a quarter of the box, which is 4 pixels wide.
        >>> float(deform_ps_roi_pool(ramp, [[1, 1, 4, 4]], right, 1, offset_scale=1.0)[0, 0, 0, 0])
        3.0
    """
    attributes = {
        "spatial_scale": scales("spatial_scale", [spatial_scale])[0],
        "group_size": _group_size(group_size, output_size),
        "sampling_ratio": arguments.pair("sampling_ratio", sampling_ratio),
        "offset_scale": arguments.number("offset_scale", offset_scale),
    }
    return pool(
        _DEFORMABLE,
        features,
        boxes,
        output_size,
        attributes,
        offsets=offsets,
        box_indices=box_indices,
        boxes_per_image=boxes_per_image,
        box_format=box_format,
        image_size=image_size,
        data_format=data_format,
        name=name,
    )


def _group_size(group_size: Pair | None, output_size: Pair) -> list[int]:
    if group_size is None:
        return arguments.pair("output_size", output_size)
    return arguments.pair("group_size", group_size)
