"""The sampling functions as layers. Options go to the constructor, and tensors to the call."""

from collections.abc import Callable, Sequence
from typing import Any

from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair
from tf_roiops._core.layer import OpLayer, register, size_symbol
from tf_roiops._core.reading import listed_if_shape
from tf_roiops._core.shapes import ShapeLike
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._core.window import Padding
from tf_roiops._sampling.affine import affine_grid
from tf_roiops._sampling.deformable import deform_aggregate
from tf_roiops._sampling.warping import dense_image_warp, grid_sample


class _SamplingLayer(OpLayer):
    _function: Callable[..., Array]
    _tensors = 2

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(options, **kwargs)
        # A bad option should fail on the line that gives it, not at the first call.
        self._output_shape(*[None] * self._tensors)

    def _sample(self, name: str, maps: TensorLike, *others: TensorLike) -> Array:
        given = self._cast(name, maps, or_bytes=True)
        return self._in_compute_type(self._function(given, *others, **self._options()), given)

    def _output_shape(self, *shapes: ShapeLike | None) -> Any:
        return self._traced(lambda stand_in: self._sample("features", *map(stand_in, shapes)))


@register
class GridSample(_SamplingLayer):
    """Interpolates images or volumes at the points of a grid.

    The layer has no weights. [`grid_sample`][tf_roiops.grid_sample] describes what it computes.

    Args:
        mode: "bilinear", "nearest" or, for images, "bicubic".
        padding_mode: What lies off the map: "zeros", "border" or "reflection".
        align_corners: If True, -1 and 1 are the centres of the outermost pixels. If False, they are
            the outer edges of those pixels.
        coordinates: "normalized" coordinates run from -1 to 1. With "pixels", the centre of pixel i
            is at i.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: `[batch, height, width, channels]`, or
          `[batch, depth, height, width, channels]`. Integers and booleans are taken as float32.
        - `grid`: `[batch, ..., 2]` as **(x, y)**, or `[batch, ..., 3]` as (x, y, z), with one or
          more axes in the middle.

    Output:
        `[batch, ..., channels]`.

    Examples:
        >>> GridSample()(tf.ones([1, 8, 8, 4]), tf.zeros([1, 3, 5, 2])).shape
        TensorShape([1, 3, 5, 4])
    """

    _function = staticmethod(grid_sample)
    _takes_positions = _once_took_rounded = True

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

    def call(self, features: TensorLike, grid: TensorLike) -> Array:
        return self._sample("features", features, self._positions(grid))

    def compute_output_shape(self, features_shape: ShapeLike, grid_shape: ShapeLike) -> Any:
        return self._output_shape(features_shape, grid_shape)


@register
class AffineGrid(OpLayer):
    """Makes the grid with which `GridSample` applies an affine transformation.

    The grid stays in float32 under mixed precision. The layer has no weights.
    [`affine_grid`][tf_roiops.affine_grid] describes what it computes.

    Args:
        size: The output's `(height, width)` or `(depth, height, width)`.
        align_corners: Give the value that `grid_sample` will get.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `theta`: `[batch, 2, 3]`, or `[batch, 3, 4]` for volumes. It gets gradients.
        - `size`: A size that replaces the layer's own. It may be a tensor.

    Output:
        `[batch, *size, 2 or 3]`, in float64 if `theta` is, and otherwise in float32.

    Examples:
        >>> AffineGrid((3, 5))(tf.eye(2, 3, batch_shape=[1])).shape
        TensorShape([1, 3, 5, 2])
    """

    _takes_positions = _once_took_rounded = True

    def __init__(
        self, size: Sequence[int] | None = None, *, align_corners: bool = False, **kwargs: Any
    ) -> None:
        options = {
            "size": listed_if_shape(size),
            "align_corners": arguments.flag("align_corners", align_corners),
        }
        super().__init__(options, **kwargs)
        if size is not None:  # A bad size should fail on the line that gives it.
            self.compute_output_shape([None] * 3)

    def call(self, theta: TensorLike, size: TensorLike | None = None) -> Array:
        if size is None and self.size is None:
            raise ValueError("AffineGrid needs a size. Give one to its constructor or to the call.")
        size = self.size if size is None else size
        return affine_grid(self._positions(theta), size, align_corners=self.align_corners)

    def compute_output_spec(self, theta: Any, size: Any = None) -> Any:
        return super().compute_output_spec(theta, size_symbol(size))

    def compute_output_shape(self, theta_shape: ShapeLike) -> Any:
        def grid(stand_in: Callable[..., Array]) -> Array:
            size = stand_in([None], "int32") if self.size is None else None
            return self.call(stand_in(theta_shape), size)

        return self._traced(grid)


@register
class DenseImageWarp(_SamplingLayer):
    """Moves each pixel of an image along a flow, which is given as **(y, x)**.

    The layer has no weights. [`dense_image_warp`][tf_roiops.dense_image_warp] describes what it
    computes.

    Args:
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `image`: `[batch, height, width, channels]`. Integers and booleans are taken as float32.
        - `flow`: `[batch, height, width, 2]`, in pixels.

    Output:
        The warped image, in the shape of `image`.

    Examples:
        >>> DenseImageWarp()(tf.ones([1, 8, 8, 4]), tf.zeros([1, 8, 8, 2])).shape
        TensorShape([1, 8, 8, 4])
    """

    _function = staticmethod(dense_image_warp)

    def __init__(self, *, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__({"data_format": data_format}, **kwargs)

    def call(self, image: TensorLike, flow: TensorLike) -> Array:
        return self._sample("image", image, flow)

    def compute_output_shape(self, image_shape: ShapeLike, flow_shape: ShapeLike) -> Any:
        return self._output_shape(image_shape, flow_shape)


@register
class DeformAggregate(_SamplingLayer):
    """Sums weighted samples around each pixel, which is the core of DCNv3 and DCNv4.

    The layer has no weights. [`deform_aggregate`][tf_roiops.deform_aggregate] describes what it
    computes.

    Args:
        kernel_size: The size of the kernel, as an int or `(y, x)`.
        strides: The step between outputs, as an int or `(y, x)`.
        padding: "SAME", "VALID", an int, `(y, x)` or `((top, bottom), (left, right))`.
        dilations: The step between taps, as an int or `(y, x)`.
        offset_scale: A factor for the offsets, and for each tap's distance from the window's
            centre.
        remove_center: Whether to leave out the middle tap of an odd kernel.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: `[batch, height, width, groups * depth]`. Integers are taken as float32.
        - `offsets`: `[batch, output height, output width, groups * taps * 2]`, in pixels.
        - `weights`: `[batch, output height, output width, groups * taps]`. They are used as given,
          so apply DCNv3's softmax yourself.

    Output:
        `[batch, output height, output width, groups * depth]`.

    Examples:
        >>> offsets, weights = tf.zeros([1, 8, 8, 18]), tf.ones([1, 8, 8, 9])
        >>> DeformAggregate(3)(tf.ones([1, 8, 8, 4]), offsets, weights).shape
        TensorShape([1, 8, 8, 4])
    """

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

    def call(self, features: TensorLike, offsets: TensorLike, weights: TensorLike) -> Array:
        return self._sample("features", features, offsets, weights)

    def compute_output_shape(
        self, features_shape: ShapeLike, offsets_shape: ShapeLike, weights_shape: ShapeLike
    ) -> Any:
        return self._output_shape(features_shape, offsets_shape, weights_shape)
