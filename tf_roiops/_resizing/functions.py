"""PyTorch's resizing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tf_roiops._core import arguments
from tf_roiops._core.batches import all_but
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.reading import SIDES_OF_MAP_OR_VOLUME, Reader
from tf_roiops._core.shapes import is_array, shape_of
from tf_roiops._core.stock import Array, Size, TensorLike
from tf_roiops._core.vectorizing import Loop

_MODES = ("nearest", "nearest-exact", "area", "bilinear", "trilinear", "bicubic", "lanczos")


def _vectorize(loop: Loop) -> Any:
    """A loop's iterations are more images. They must all have the same size."""
    inputs = {name: loop.joined(name) for name in loop.names if name != "canvas"}
    return loop.parted(loop.run(inputs | {"canvas": loop.shape_only("canvas")}))


_INTERPOLATE = NativeOp(
    "RoiopsInterpolate", layer="Interpolate", vectorize=_vectorize, batched=all_but("canvas")
)


def interpolate(
    features: TensorLike,
    size: TensorLike | None = None,
    *,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "bilinear",
    align_corners: bool = False,
    antialias: bool = False,
    data_format: str = "channels_last",
    name: str | None = None,
) -> Array:
    """Resizes maps or volumes, as `torch.nn.functional.interpolate` does.

    The gradient is deterministic on every device. Give either `size` or `scale_factor`.

    Args:
        features: `[batch, height, width, channels]`, or `[batch, depth, height, width, channels]`.
            Integers and booleans give a float32 result.
        size: The result's `(height, width)` or `(depth, height, width)`, or one integer for all of
            them. It may be a tensor, or hold tensors.
        scale_factor: A number, or one for each axis. A side of `n` pixels becomes
            `floor(n * scale_factor)`, and its samples lie `1 / scale_factor` pixels apart.
        mode: "bilinear", "bicubic", "lanczos", "area", "nearest" or "nearest-exact". For volumes,
            "trilinear" is another name for "bilinear". PyTorch's default is "nearest".
        align_corners: For "bilinear" and "bicubic". If True, the centres of the outermost pixels
            stay in place. If False, the outer edges of those pixels do.
        antialias: For "bilinear" and "bicubic". Whether to widen the filter when shrinking, so
            that every pixel counts, as Pillow does. "lanczos" needs it.
        data_format: "channels_last" or "channels_first". Neither makes a copy.
        name: A name for the op.

    Returns:
        `[batch, *size, channels]`. Values are neither rounded nor clipped to the input's range.

    Examples:
        >>> ramp = tf.reshape([0.0, 6.0], [1, 1, 2, 1])
        >>> interpolate(ramp, (1, 4))[0, 0, :, 0].numpy().tolist()
        [0.0, 1.5, 4.5, 6.0]
        >>> interpolate(ramp, (1, 5), align_corners=True)[0, 0, :, 0].numpy().tolist()
        [0.0, 1.5, 3.0, 4.5, 6.0]
    """
    if (size is None) == (scale_factor is None):
        found = "neither" if size is None else "both"
        raise ValueError(f"interpolate needs either size or scale_factor, got {found}.")
    mode = arguments.choice("mode", mode, _MODES)
    read = _INTERPOLATE.reader(features, size)
    maps = read.map_or_bytes("features", features)
    canvas = [] if size is None else [read.canvas(_read_sides(read, size, maps, mode))]
    if mode == "trilinear" and shape_of(maps).rank == 4:
        raise ValueError(f'mode="trilinear" is for volumes. Use "bilinear" for {maps.shape}.')
    attributes = {
        "mode": "bilinear" if mode == "trilinear" else mode,
        "align_corners": arguments.flag("align_corners", align_corners),
        "antialias": arguments.flag("antialias", antialias),
        "scale_factors": [] if scale_factor is None else _read_factors(scale_factor),
        "channels_first": arguments.is_channels_first(data_format),
    }
    return _INTERPOLATE({"features": maps, "canvas": canvas}, attributes, name)


def _read_sides(read: Reader, size: TensorLike, maps: Array, mode: str) -> list[Size]:
    axes = {4: [2], 5: [3]}.get(len(shape_of(maps)), [3] if mode == "trilinear" else [2, 3])
    if np.isscalar(size) or getattr(size, "shape", None) == ():
        size = [size] * axes[0]
    # Where the size's length is known, the op compares it with the rank of the features.
    is_vague = is_array(size) and not shape_of(size).is_known
    return read.sides("size", size, axes if is_vague else [2, 3], SIDES_OF_MAP_OR_VOLUME)


def _read_factors(scale_factor: Any) -> list[str]:
    """The op takes decimal numbers, since a float attribute would have only 32 bits."""
    if isinstance(scale_factor, np.ndarray):
        scale_factor = scale_factor.tolist()
    if not isinstance(scale_factor, list | tuple):
        scale_factor = [scale_factor]
    elif len(scale_factor) not in (2, 3):
        raise ValueError(
            f"scale_factor must be a number, or one for each axis, got {scale_factor}."
        )
    return [repr(arguments.number("scale_factor", factor)) for factor in scale_factor]
