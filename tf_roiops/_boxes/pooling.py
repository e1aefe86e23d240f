"""RoI max pooling, and the position-sensitive ops of R-FCN."""

from tf_roiops._boxes.call import Pooled, box_op, pool, scales
from tf_roiops._boxes.twins import ops as twins
from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair
from tf_roiops._core.tensors import TensorLike

_ROI_POOL = box_op("RoiopsRoiPool", twins.roi_pool, "RoIPool")
_PS_ROI_POOL = box_op("RoiopsPsRoiPool", twins.ps_roi_pool, "PSRoIPool")
_PS_ROI_ALIGN = box_op("RoiopsPsRoiAlign", twins.ps_roi_align, "PSRoIAlign")
_DEFORMABLE = box_op("RoiopsDeformPsRoiPool", twins.deform_ps_roi_pool, "DeformPSRoIPool")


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
    """Takes the largest pixel of each bin, as Fast R-CNN does. Arguments are as in `roi_align`.

    Boxes are rounded to whole pixels and include both ends. An empty bin gives 0. The gradient goes
    to a bin's first largest pixel in row-major order.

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
    """Averages the pixels of each bin, in the channels that belong to the bin's position.

    Output channel `d` of a bin in cell `(y, x)` of the group grid reads input channel
    `(d * group rows + y) * group columns + x`. The arguments that are not listed here are those of
    `roi_align`.

    >>> channel_numbers = tf.tile(tf.range(4.0)[None, None, None], [1, 8, 8, 1])
    >>> ps_roi_pool(channel_numbers, [[0, 0, 3, 3]], 2)[0, :, :, 0].numpy().tolist()
    [[0.0, 1.0], [2.0, 3.0]]

    Args:
        group_size: The grid of cells, `output_size` by default. Their number divides the channels.
        convention: Whose bin edges to use: "mxnet" (also Paddle's) or "torchvision".

    Returns:
        `[K, rows, columns, channels / cells]`.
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
    """Averages as an aligned `roi_align` does, in the channels that `ps_roi_pool` would read.

    Arguments are as in `roi_align`. Returns `[K, rows, columns, channels / (rows * columns)]`.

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
    """Position-sensitive pooling with bins moved by offsets, as in Deformable R-FCN.

    With `group_size=1` it is deformable RoI pooling. A bin is the mean of those of its samples that
    lie on the map. Gradients reach `features` and `offsets`. The arguments that are not listed here
    are those of `ps_roi_pool`.

    >>> ramp = tf.tile(tf.range(8.0)[None, None, :, None], [1, 8, 1, 1])
    >>> right = [[[[0.25, 0.0]]]]  # By a quarter of the box, which is 4 pixels wide.
    >>> float(deform_ps_roi_pool(ramp, [[1, 1, 4, 4]], right, 1, offset_scale=1.0)[0, 0, 0, 0])
    3.0

    Args:
        offsets: `[K, part rows, part columns, 2 * classes]`, or None for no movement. Each pair is
            **(x, y)**, unlike those of `deform_conv2d`. The classes share the output's channels
            equally, and the grid of parts is stretched over the bins.
        sampling_ratio: Samples per bin along each axis, at least 1.
        offset_scale: An offset of 1 moves a bin by this share of the box's size.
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
