"""The box ops as layers. Options go to the constructor, and tensors to the call."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tf_roiops._boxes.align import (
    multilevel_roi_align,
    multilevel_roi_align_rotated,
    roi_align,
    roi_align_rotated,
)
from tf_roiops._boxes.box_layer import BoxLayer
from tf_roiops._boxes.call import Pooled
from tf_roiops._boxes.pooling import deform_ps_roi_pool, ps_roi_align, ps_roi_pool, roi_pool
from tf_roiops._core.arguments import Pair
from tf_roiops._core.layer import register
from tf_roiops._core.shapes import shape_of
from tf_roiops._core.stock import TensorLike


@register
class RoIAlign(BoxLayer):
    """Crops each box out of a feature map, and resizes it to a fixed grid of bins.

    The layer has no weights. [`roi_align`][tf_roiops.roi_align] describes what it computes.

    Args:
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        sampling_ratio: The samples in a bin along each axis, as an int or `(y, x)`. With 0 or -1,
            it is the bin's size in pixels, rounded up.
        aligned: Whether pixel centres lie at 0.5, 1.5 and so on. False is torchvision's default.
        mode: "avg" takes the mean of a bin's samples, and "max" takes the largest.
        box_format: The order of the four coordinates, as in `tf_roiops.roi_align`.
        box_gradients: Whether the boxes get gradients, as a spatial transformer needs. Two-stage
            detectors expect none.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: A feature map of shape `[batch, height, width, channels]`.
        - `boxes`: `[batch, N, 4]` in image pixels. Any other layout of `tf_roiops.roi_align` also
          works.
        - `box_indices`, `boxes_per_image`, `image_size`: These are optional, and mean what they do
          in that function.

    Output:
        `[batch, N, rows, columns, channels]`.

    Examples:
        >>> features = tf.ones([2, 32, 32, 8])
        >>> boxes = tf.tile([[[16.0, 24, 96, 80]]], [2, 5, 1])
        >>> RoIAlign(7, spatial_scale=1 / 4)(features, boxes).shape
        TensorShape([2, 5, 7, 7, 8])
    """

    _function = staticmethod(roi_align)

    def __init__(
        self,
        output_size: Pair,
        *,
        spatial_scale: float = 1.0,
        sampling_ratio: Pair = 0,
        aligned: bool = True,
        mode: str = "avg",
        box_format: str = "xyxy",
        box_gradients: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "output_size": output_size,
            "spatial_scale": spatial_scale,
            "sampling_ratio": sampling_ratio,
            "aligned": aligned,
            "mode": mode,
            "box_format": box_format,
            "box_gradients": box_gradients,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)


class _PyramidLayer(BoxLayer):
    def call(
        self,
        features: Sequence[TensorLike] | Mapping[Any, TensorLike],
        boxes: TensorLike,
        box_indices: TensorLike | None = None,
        boxes_per_image: TensorLike | None = None,
        image_size: TensorLike | None = None,
        levels: TensorLike | None = None,
    ) -> Pooled:
        return self._pool_given(
            _each_level(lambda level: self._cast("features", level, exactly=True), features),
            boxes,
            box_indices=box_indices,
            boxes_per_image=boxes_per_image,
            image_size=image_size,
            levels=levels,
        )

    def _pool_stand_ins(self, features_shape: Any, boxes: TensorLike, **extras: Any) -> Pooled:
        if features_shape is None:
            scales = self.spatial_scales
            if not isinstance(scales, Mapping | tuple):
                raise TypeError(f"spatial_scales must be a list or a dict, got {scales!r}.")
            if not scales:
                raise ValueError("spatial_scales must hold at least one scale, got none.")
            features_shape = _each_level(lambda _: None, scales)
        # Passes levels, because the op then accepts any scales. Whether the caller will give levels
        # is not known until the layer is called.
        stand_in = self._stock.stand_in
        levels = stand_in(shape_of(boxes)[:-1], "int32")
        return self._pool(_each_level(stand_in, features_shape), boxes, levels=levels, **extras)


@register
class MultilevelRoIAlign(_PyramidLayer):
    """Applies RoIAlign to each box on the level of a feature pyramid that suits its size.

    The layer has no weights. [`multilevel_roi_align`][tf_roiops.multilevel_roi_align] describes
    what it computes.

    Args:
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scales: The scale of each map, such as `[1 / 4, 1 / 8, 1 / 16]`. Give a dict if
            `features` is a dict; a map without a scale is not used. The scales must be consecutive
            powers of two, unless `levels` is given.
        sampling_ratio: The samples in a bin along each axis, as an int or `(y, x)`. With 0 or -1,
            it is the bin's size in pixels, rounded up.
        aligned: Whether pixel centres lie at 0.5, 1.5 and so on. False is torchvision's default.
        canonical_size: The side, in image pixels, of a box that belongs to `canonical_level`.
        canonical_level: The level that a box of `canonical_size` goes to. Level 4 has stride 16.
        box_format: The order of the four coordinates, as in `tf_roiops.roi_align`.
        box_gradients: Whether the boxes get gradients, as a spatial transformer needs. Two-stage
            detectors expect none.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: A list of feature maps, finest first, or a dict of them. Each has shape
          `[batch, height, width, channels]`.
        - `boxes`: `[batch, N, 4]` in image pixels. Any other layout of
          `tf_roiops.multilevel_roi_align` also works.
        - `box_indices`, `boxes_per_image`, `image_size`, `levels`: These are optional, and mean
          what they do in that function.

    Output:
        `[batch, N, rows, columns, channels]`.

    Examples:
        >>> features = [tf.ones([2, 32, 32, 8]), tf.ones([2, 16, 16, 8])]
        >>> boxes = tf.tile([[[16.0, 24, 96, 80]]], [2, 5, 1])
        >>> MultilevelRoIAlign(7, spatial_scales=[1 / 4, 1 / 8])(features, boxes).shape
        TensorShape([2, 5, 7, 7, 8])
    """

    _function = staticmethod(multilevel_roi_align)

    def __init__(
        self,
        output_size: Pair,
        *,
        spatial_scales: Sequence[float] | Mapping[Any, float],
        sampling_ratio: Pair = 0,
        aligned: bool = True,
        canonical_size: float = 224,
        canonical_level: int = 4,
        box_format: str = "xyxy",
        box_gradients: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "output_size": output_size,
            "spatial_scales": spatial_scales,
            "sampling_ratio": sampling_ratio,
            "aligned": aligned,
            "canonical_size": canonical_size,
            "canonical_level": canonical_level,
            "box_format": box_format,
            "box_gradients": box_gradients,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)


@register
class RoIAlignRotated(BoxLayer):
    """Crops each rotated box out of a feature map, and resizes it to an upright grid of bins.

    The layer has no weights. [`roi_align_rotated`][tf_roiops.roi_align_rotated] describes what it
    computes.

    Args:
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        sampling_ratio: The samples in a bin along each axis, as an int or `(y, x)`. With 0 or -1,
            it is the bin's size in pixels, rounded up.
        aligned: Whether pixel centres lie at 0.5, 1.5 and so on. False is torchvision's default.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        box_gradients: Whether the boxes get gradients, as a spatial transformer needs. Two-stage
            detectors expect none.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: A feature map of shape `[batch, height, width, channels]`.
        - `boxes`: `[batch, N, 5]` in image pixels, as `(centre x, centre y, width, height, angle)`.
          Any other layout of `tf_roiops.roi_align_rotated` also works.
        - `box_indices`, `boxes_per_image`: These are optional, and mean what they do in that
          function.

    Output:
        `[batch, N, rows, columns, channels]`.

    Examples:
        >>> features = tf.ones([2, 32, 32, 8])
        >>> boxes = tf.tile([[[64.0, 48, 80, 40, 0.5]]], [2, 5, 1])
        >>> RoIAlignRotated(7, spatial_scale=1 / 4)(features, boxes).shape
        TensorShape([2, 5, 7, 7, 8])
    """

    _function = staticmethod(roi_align_rotated)
    _coordinates = 5

    def __init__(
        self,
        output_size: Pair,
        *,
        spatial_scale: float = 1.0,
        sampling_ratio: Pair = 0,
        aligned: bool = True,
        clockwise: bool = False,
        angle_unit: str = "radians",
        box_gradients: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "output_size": output_size,
            "spatial_scale": spatial_scale,
            "sampling_ratio": sampling_ratio,
            "aligned": aligned,
            "clockwise": clockwise,
            "angle_unit": angle_unit,
            "box_gradients": box_gradients,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)


@register
class MultilevelRoIAlignRotated(_PyramidLayer):
    """Applies rotated RoIAlign to each box on the level of a pyramid that suits its size.

    The layer has no weights.
    [`multilevel_roi_align_rotated`][tf_roiops.multilevel_roi_align_rotated] describes what it
    computes.

    Args:
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scales: The scale of each map, such as `[1 / 4, 1 / 8, 1 / 16]`. Give a dict if
            `features` is a dict; a map without a scale is not used. The scales must be consecutive
            powers of two, unless `levels` is given.
        sampling_ratio: The samples in a bin along each axis, as an int or `(y, x)`. With 0 or -1,
            it is the bin's size in pixels, rounded up.
        aligned: Whether pixel centres lie at 0.5, 1.5 and so on. False is torchvision's default.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        canonical_size: The side, in image pixels, of a box that belongs to `canonical_level`.
        canonical_level: The level that a box of `canonical_size` goes to. Level 4 has stride 16.
        box_gradients: Whether the boxes get gradients, as a spatial transformer needs. Two-stage
            detectors expect none.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: A list of feature maps, finest first, or a dict of them. Each has shape
          `[batch, height, width, channels]`.
        - `boxes`: `[batch, N, 5]` in image pixels, as `(centre x, centre y, width, height, angle)`.
          Any other layout of `tf_roiops.multilevel_roi_align_rotated` also works.
        - `box_indices`, `boxes_per_image`, `levels`: These are optional, and mean what they do in
          that function.

    Output:
        `[batch, N, rows, columns, channels]`.

    Examples:
        >>> features = [tf.ones([2, 32, 32, 8]), tf.ones([2, 16, 16, 8])]
        >>> boxes = tf.tile([[[64.0, 48, 80, 40, 0.5]]], [2, 5, 1])
        >>> MultilevelRoIAlignRotated(7, spatial_scales=[1 / 4, 1 / 8])(features, boxes).shape
        TensorShape([2, 5, 7, 7, 8])
    """

    _function = staticmethod(multilevel_roi_align_rotated)
    _once_took_rounded = False
    _coordinates = 5

    def __init__(
        self,
        output_size: Pair,
        *,
        spatial_scales: Sequence[float] | Mapping[Any, float],
        sampling_ratio: Pair = 0,
        aligned: bool = True,
        clockwise: bool = False,
        angle_unit: str = "radians",
        canonical_size: float = 224,
        canonical_level: int = 4,
        box_gradients: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "output_size": output_size,
            "spatial_scales": spatial_scales,
            "sampling_ratio": sampling_ratio,
            "aligned": aligned,
            "clockwise": clockwise,
            "angle_unit": angle_unit,
            "canonical_size": canonical_size,
            "canonical_level": canonical_level,
            "box_gradients": box_gradients,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)


@register
class RoIPool(BoxLayer):
    """Takes the largest pixel of each bin of each box, as in Fast R-CNN.

    The layer has no weights. [`roi_pool`][tf_roiops.roi_pool] describes what it computes.

    Args:
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        box_format: The order of the four coordinates, as in `tf_roiops.roi_align`.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: A feature map of shape `[batch, height, width, channels]`.
        - `boxes`: `[batch, N, 4]` in image pixels. Any other layout of `tf_roiops.roi_pool` also
          works.
        - `box_indices`, `boxes_per_image`, `image_size`: These are optional, and mean what they do
          in that function.

    Output:
        `[batch, N, rows, columns, channels]`.

    Examples:
        >>> features = tf.ones([2, 32, 32, 8])
        >>> boxes = tf.tile([[[16.0, 24, 96, 80]]], [2, 5, 1])
        >>> RoIPool(7, spatial_scale=1 / 4)(features, boxes).shape
        TensorShape([2, 5, 7, 7, 8])
    """

    _function = staticmethod(roi_pool)

    def __init__(
        self,
        output_size: Pair,
        *,
        spatial_scale: float = 1.0,
        box_format: str = "xyxy",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "output_size": output_size,
            "spatial_scale": spatial_scale,
            "box_format": box_format,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)


@register
class PSRoIPool(BoxLayer):
    """Averages each bin of each box in channels of its own, as in R-FCN.

    The layer has no weights. [`ps_roi_pool`][tf_roiops.ps_roi_pool] describes what it computes.

    Args:
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        group_size: The grid of cells that have channels of their own, as an int or
            `(rows, columns)`. The default is `output_size`. The number of cells must divide the
            channels.
        convention: Whose bin edges to use: "mxnet", which are also Paddle's, or "torchvision".
        box_format: The order of the four coordinates, as in `tf_roiops.roi_align`.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: A feature map of shape `[batch, height, width, channels]`.
        - `boxes`: `[batch, N, 4]` in image pixels. Any other layout of `tf_roiops.ps_roi_pool` also
          works.
        - `box_indices`, `boxes_per_image`, `image_size`: These are optional, and mean what they do
          in that function.

    Output:
        `[batch, N, rows, columns, channels / cells]`.

    Examples:
        >>> features = tf.ones([2, 32, 32, 18])
        >>> boxes = tf.tile([[[16.0, 24, 96, 80]]], [2, 5, 1])
        >>> PSRoIPool(3, spatial_scale=1 / 4)(features, boxes).shape
        TensorShape([2, 5, 3, 3, 2])
    """

    _function = staticmethod(ps_roi_pool)

    def __init__(
        self,
        output_size: Pair,
        *,
        spatial_scale: float = 1.0,
        group_size: Pair | None = None,
        convention: str = "mxnet",
        box_format: str = "xyxy",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "output_size": output_size,
            "spatial_scale": spatial_scale,
            "group_size": group_size,
            "convention": convention,
            "box_format": box_format,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)


@register
class PSRoIAlign(BoxLayer):
    """Samples each bin of each box bilinearly, in channels of its own.

    The layer has no weights. [`ps_roi_align`][tf_roiops.ps_roi_align] describes what it computes.

    Args:
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        sampling_ratio: The samples in a bin along each axis, as an int or `(y, x)`. With 0 or -1,
            it is the bin's size in pixels, rounded up.
        box_format: The order of the four coordinates, as in `tf_roiops.roi_align`.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: A feature map of shape `[batch, height, width, channels]`.
        - `boxes`: `[batch, N, 4]` in image pixels. Any other layout of `tf_roiops.ps_roi_align`
          also works.
        - `box_indices`, `boxes_per_image`, `image_size`: These are optional, and mean what they do
          in that function.

    Output:
        `[batch, N, rows, columns, channels / (rows * columns)]`.

    Examples:
        >>> features = tf.ones([2, 32, 32, 18])
        >>> boxes = tf.tile([[[16.0, 24, 96, 80]]], [2, 5, 1])
        >>> PSRoIAlign(3, spatial_scale=1 / 4)(features, boxes).shape
        TensorShape([2, 5, 3, 3, 2])
    """

    _function = staticmethod(ps_roi_align)

    def __init__(
        self,
        output_size: Pair,
        *,
        spatial_scale: float = 1.0,
        sampling_ratio: Pair = 0,
        box_format: str = "xyxy",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "output_size": output_size,
            "spatial_scale": spatial_scale,
            "sampling_ratio": sampling_ratio,
            "box_format": box_format,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)


@register
class DeformPSRoIPool(BoxLayer):
    """Pools position-sensitive bins that are moved by offsets that you supply.

    The layer has no weights. [`deform_ps_roi_pool`][tf_roiops.deform_ps_roi_pool] describes what it
    computes.

    Args:
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        group_size: The grid of cells that have channels of their own, as an int or
            `(rows, columns)`. The default is `output_size`. The number of cells must divide the
            channels.
        sampling_ratio: The samples in a bin along each axis, at least 1.
        offset_scale: An offset of 1 moves a bin by this fraction of the box's size.
        box_format: The order of the four coordinates, as in `tf_roiops.roi_align`.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: A feature map of shape `[batch, height, width, channels]`.
        - `boxes`: `[batch, N, 4]` in image pixels. Any other layout of
          `tf_roiops.deform_ps_roi_pool` also works.
        - `offsets`: `[batch, N, part rows, part columns, 2 * classes]`, or None to leave the bins
          in place. Each pair is **(x, y)**. The grid of parts lies over the bins, and the classes
          share the output's channels equally.
        - `box_indices`, `boxes_per_image`, `image_size`: These are optional, and mean what they do
          in that function.

    Output:
        `[batch, N, rows, columns, channels / cells]`.

    Examples:
        >>> features = tf.ones([2, 32, 32, 18])
        >>> boxes = tf.tile([[[16.0, 24, 96, 80]]], [2, 5, 1])
        >>> offsets = tf.zeros([2, 5, 3, 3, 2])
        >>> DeformPSRoIPool(3, spatial_scale=1 / 4)(features, boxes, offsets).shape
        TensorShape([2, 5, 3, 3, 2])
    """

    _function = staticmethod(deform_ps_roi_pool)

    def __init__(
        self,
        output_size: Pair,
        *,
        spatial_scale: float = 1.0,
        group_size: Pair | None = None,
        sampling_ratio: Pair = 4,
        offset_scale: float = 0.1,
        box_format: str = "xyxy",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "output_size": output_size,
            "spatial_scale": spatial_scale,
            "group_size": group_size,
            "sampling_ratio": sampling_ratio,
            "offset_scale": offset_scale,
            "box_format": box_format,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)

    def call(  # type: ignore[override]
        self,
        features: TensorLike,
        boxes: TensorLike,
        offsets: TensorLike | None = None,
        box_indices: TensorLike | None = None,
        boxes_per_image: TensorLike | None = None,
        image_size: TensorLike | None = None,
    ) -> Pooled:
        return self._pool_given(
            self._cast("features", features, or_bytes=True),
            boxes,
            offsets,
            box_indices=box_indices,
            boxes_per_image=boxes_per_image,
            image_size=image_size,
        )

    def _pool_stand_ins(self, features_shape: Any, boxes: TensorLike, **extras: Any) -> Pooled:
        return self._pool(self._stock.stand_in(features_shape), boxes, None, **extras)


def _each_level(function: Callable[[Any], Any], pyramid: Any) -> Any:
    """Leaves anything but a list or a dict alone, for the op to refuse."""
    if isinstance(pyramid, Mapping):
        return {key: function(level) for key, level in pyramid.items()}
    return list(map(function, pyramid)) if isinstance(pyramid, Sequence) else pyramid
