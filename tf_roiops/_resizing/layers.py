"""Resizing as a layer."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from tf_roiops._core.layer import OpLayer, register, size_symbol
from tf_roiops._core.reading import listed_if_shape
from tf_roiops._core.shapes import ShapeLike, is_array
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._resizing.functions import interpolate


@register
class Interpolate(OpLayer):
    """Resizes maps or volumes, as PyTorch's `Upsample` and `interpolate` do.

    The layer has no weights. [`interpolate`][tf_roiops.interpolate] describes what it computes.

    Args:
        size: The result's `(height, width)` or `(depth, height, width)`, or one integer for all of
            them. Leave it out to give a size in each call.
        scale_factor: In place of a size: a number, or one for each axis.
        mode: "bilinear", "bicubic", "lanczos", "area", "nearest" or "nearest-exact". For volumes,
            "trilinear" is another name for "bilinear". PyTorch's default is "nearest".
        align_corners: For "bilinear" and "bicubic". If True, the centres of the outermost pixels
            stay in place. If False, the outer edges of those pixels do.
        antialias: For "bilinear" and "bicubic". Whether to widen the filter when shrinking, so
            that every pixel counts, as Pillow does. "lanczos" needs it.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: `[batch, height, width, channels]`, or
          `[batch, depth, height, width, channels]`. Integers and booleans become floats.
        - `size`: A size that replaces the layer's own size or factor. If it varies, pass the output
          of a layer of your own that returns `tf.shape(images)[1:3]`.

    Output:
        `[batch, *size, channels]`.

    Examples:
        >>> Interpolate(scale_factor=2, mode="bicubic")(tf.ones([1, 3, 5, 8])).shape
        TensorShape([1, 6, 10, 8])
    """

    def __init__(
        self,
        size: int | Sequence[int] | None = None,
        *,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "bilinear",
        align_corners: bool = False,
        antialias: bool = False,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "size": listed_if_shape(size),
            "scale_factor": scale_factor,
            "mode": mode,
            "align_corners": align_corners,
            "antialias": antialias,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)
        if any(map(is_array, keras.tree.flatten(self.size))):
            raise TypeError("size must hold Python integers here. Give a tensor to the call.")
        # A bad option should fail on the line that gives it, not at the first call.
        is_for_volumes = mode == "trilinear" or (3,) in map(
            np.shape, (self.size, self.scale_factor)
        )
        self.compute_output_shape([None] * (4 + is_for_volumes))

    def call(self, features: TensorLike, size: TensorLike | None = None) -> Array:
        options = self._options()
        # Under JAX, a shape is a tuple, of which Keras passes on only what a layer has declared.
        if isinstance(size, int):
            raise TypeError(
                f"The call's size must have a number for each side, got {size}. Under JAX, a layer "
                "that gives a shape must declare one output for each side."
            )
        if size is not None:
            options |= {"size": size, "scale_factor": None}
        maps = self._cast("features", features, or_bytes=True)
        return self._in_compute_type(interpolate(maps, **options), maps)

    def compute_output_spec(self, features: Any, size: Any = None) -> Any:
        return super().compute_output_spec(features, size_symbol(size))

    def compute_output_shape(self, features_shape: ShapeLike) -> Any:
        """A size that each call gives is a value, so shapes alone leave it unknown."""

        def resize(stand_in: Callable[..., Array]) -> Array:
            has_own = self.size is not None or self.scale_factor is not None
            return self.call(stand_in(features_shape), None if has_own else stand_in([], "int32"))

        return self._traced(resize)
