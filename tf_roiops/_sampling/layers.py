"""The sampling functions as layers. Options go to the constructor, and tensors to the call."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair
from tf_roiops._core.layer import OpLayer, register, size_symbol
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.tracing import Shape, stand_in, trace_specs
from tf_roiops._core.window import Padding
from tf_roiops._sampling.affine import affine_grid
from tf_roiops._sampling.deformable import deform_aggregate
from tf_roiops._sampling.warping import dense_image_warp, grid_sample


class _SamplingLayer(OpLayer):
    _function: Callable[..., tf.Tensor]
    _tensors = 2

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(options, **kwargs)
        # A bad option should fail on the line that gives it, not at the first call.
        self._output_shape(*[None] * self._tensors)

    def _sample(self, name: str, maps: TensorLike, *others: TensorLike) -> tf.Tensor:
        given = self._cast_unless_bytes(name, maps)
        return self._in_compute_type(self._function(given, *others, **self._options()))

    def _output_shape(self, *shapes: Shape | None) -> Shape:
        return tuple(trace_specs(lambda: self._sample("features", *map(stand_in, shapes))).shape)


@register
class GridSample(_SamplingLayer):
    """`tf_roiops.grid_sample` as a layer: `layer(features, grid)`."""

    _function = staticmethod(grid_sample)
    _takes_positions = True

    def __init__(
        self,
        *,
        mode: str = "bilinear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
        coordinates: str = "normalized",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "mode": mode,
            "padding_mode": padding_mode,
            "align_corners": align_corners,
            "coordinates": coordinates,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)

    def call(self, features: TensorLike, grid: TensorLike) -> tf.Tensor:
        return self._sample("features", features, self._positions(grid))

    def compute_output_shape(self, features_shape: Shape, grid_shape: Shape) -> Shape:
        return self._output_shape(features_shape, grid_shape)


@register
class AffineGrid(OpLayer):
    """`tf_roiops.affine_grid` as a layer: `layer(theta)`, or `layer(theta, size)`.

    A `size` in the call takes the place of the layer's own, and may be a tensor. The grid stays in
    float32 under mixed precision.
    """

    def __init__(
        self, size: Sequence[int] | None = None, *, align_corners: bool = False, **kwargs: Any
    ) -> None:
        if isinstance(size, tf.TensorShape):
            size = size.as_list()
        options = {"size": size, "align_corners": arguments.flag("align_corners", align_corners)}
        super().__init__(options, **kwargs)
        if size is not None:  # A bad size should fail on the line that gives it.
            self.compute_output_shape([None] * 3)

    def call(self, theta: TensorLike, size: TensorLike | None = None) -> tf.Tensor:
        if size is None and self.size is None:
            raise ValueError("AffineGrid needs a size. Give one to its constructor or to the call.")
        size = self.size if size is None else size
        return affine_grid(theta, size, align_corners=self.align_corners)

    def compute_output_spec(self, theta: Any, size: Any = None) -> Any:
        return super().compute_output_spec(theta, size_symbol(size))

    def compute_output_shape(self, theta_shape: Shape) -> Shape:
        def grid() -> tf.Tensor:
            size = stand_in([None], "int32") if self.size is None else None
            return self.call(stand_in(theta_shape), size)

        return tuple(trace_specs(grid).shape)


@register
class DenseImageWarp(_SamplingLayer):
    """`tf_roiops.dense_image_warp` as a layer: `layer(image, flow)`."""

    _function = staticmethod(dense_image_warp)

    def __init__(self, *, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__({"data_format": data_format}, **kwargs)

    def call(self, image: TensorLike, flow: TensorLike) -> tf.Tensor:
        return self._sample("image", image, flow)

    def compute_output_shape(self, image_shape: Shape, flow_shape: Shape) -> Shape:
        return self._output_shape(image_shape, flow_shape)


@register
class DeformAggregate(_SamplingLayer):
    """`tf_roiops.deform_aggregate` as a layer: `layer(features, offsets, weights)`."""

    _function = staticmethod(deform_aggregate)
    _tensors = 3

    def __init__(
        self,
        kernel_size: Pair,
        *,
        strides: Pair = 1,
        padding: Padding = "SAME",
        dilations: Pair = 1,
        offset_scale: float = 1.0,
        remove_center: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "kernel_size": kernel_size,
            "strides": strides,
            "padding": padding,
            "dilations": dilations,
            "offset_scale": offset_scale,
            "remove_center": remove_center,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)

    def call(self, features: TensorLike, offsets: TensorLike, weights: TensorLike) -> tf.Tensor:
        return self._sample("features", features, offsets, weights)

    def compute_output_shape(
        self, features_shape: Shape, offsets_shape: Shape, weights_shape: Shape
    ) -> Shape:
        return self._output_shape(features_shape, offsets_shape, weights_shape)
