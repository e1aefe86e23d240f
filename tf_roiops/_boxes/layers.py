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
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.tracing import stand_in


@register
class RoIAlign(BoxLayer):
    """`tf_roiops.roi_align` as a layer: `layer(features, boxes)`."""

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
            _each_level(lambda level: self._cast("features", level), features),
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
        # With levels any scales will do, and only a call says whether there are levels.
        levels = stand_in(boxes.shape[:-1], "int32")
        return self._pool(_each_level(stand_in, features_shape), boxes, levels=levels, **extras)


@register
class MultilevelRoIAlign(_PyramidLayer):
    """`tf_roiops.multilevel_roi_align` as a layer: `layer(features, boxes)`."""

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
    """`tf_roiops.roi_align_rotated` as a layer: `layer(features, boxes)`."""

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
    """`tf_roiops.multilevel_roi_align_rotated` as a layer: `layer(features, boxes)`."""

    _function = staticmethod(multilevel_roi_align_rotated)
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
    """`tf_roiops.roi_pool` as a layer: `layer(features, boxes)`."""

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
    """`tf_roiops.ps_roi_pool` as a layer: `layer(features, boxes)`."""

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
    """`tf_roiops.ps_roi_align` as a layer: `layer(features, boxes)`."""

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
    """`tf_roiops.deform_ps_roi_pool` as a layer: `layer(features, boxes, offsets)`.

    Without `offsets` the bins stay in place, as for the pooling that predicts them.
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
            self._cast_unless_bytes("features", features),
            boxes,
            offsets,
            box_indices=box_indices,
            boxes_per_image=boxes_per_image,
            image_size=image_size,
        )

    def _pool_stand_ins(self, features_shape: Any, boxes: TensorLike, **extras: Any) -> Pooled:
        return self._pool(stand_in(features_shape), boxes, None, **extras)


def _each_level(function: Callable[[Any], Any], pyramid: Any) -> Any:
    """Leaves anything but a list or a dict alone, for the op to refuse."""
    if isinstance(pyramid, Mapping):
        return {key: function(level) for key, level in pyramid.items()}
    return list(map(function, pyramid)) if isinstance(pyramid, Sequence) else pyramid
