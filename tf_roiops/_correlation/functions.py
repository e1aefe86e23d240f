"""Compares each pixel of one map with the pixels around it in another."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair
from tf_roiops._core.misfits import misplaced_channels
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._core.vectorizing import as_more_images

Radius: TypeAlias = int | Sequence[Pair]


_CORRELATION = NativeOp(
    "RoiopsCorrelation",
    layer="Correlation",
    vectorize=as_more_images,
    misfits=misplaced_channels(["features2"], ["features1"]),
)


def correlation(
    features1: TensorLike,
    features2: TensorLike,
    radius: Radius,
    *,
    dilation: Pair = 1,
    groups: int = 1,
    reduction: str = "mean",
    data_format: str = "channels_last",
    name: str | None = None,
) -> Array:
    """Computes the cost volume of FlowNet, PWC-Net and group-wise stereo networks.

    For each displacement `(i, j)` from `-radius` to `radius`, it averages over a group's channels
    `features1[b, y, x] * features2[b, y + i * dilation, x + j * dilation]`. Where the second pixel
    is off the map, the result is 0. Both maps have gradients.

    Args:
        features1: `[batch, height, width, channels]`. Integers and booleans are taken as float32.
        features2: The map to search in, of the same shape. It is cast to the type of `features1`.
        radius: How many steps to search each way, at most 1,024: an int, `(y, x)` or
            `((up, down), (left, right))`. A stereo search over D disparities is `(0, (D - 1, 0))`,
            and has the largest disparity first.
        dilation: The pixels in one step: an int or `(y, x)`.
        groups: The channels are cut into this many equal runs, each with its own cost volume.
        reduction: "mean" or "sum", over the channels of a group.
        data_format: "channels_last" or "channels_first", for both maps and the result.
        name: A name for the op.

    Returns:
        `[batch, height, width, groups * window rows * window
        columns]` in the type of `features1`. The group varies slowest, and the column `j` fastest.

    Examples:
        >>> first, second = tf.ones([1, 1, 3, 1]), tf.reshape([1.0, 2.0, 3.0], [1, 1, 3, 1])
        >>> correlation(first, second, (0, 1))[0, 0].numpy().tolist()
        [[0.0, 1.0, 2.0], [1.0, 2.0, 3.0], [2.0, 3.0, 0.0]]
    """
    attributes = {
        "radius": _four_sides(radius),
        "dilation": arguments.pair("dilation", dilation),
        "groups": arguments.integer("groups", groups),
        "reduction": arguments.choice("reduction", reduction, ("mean", "sum")),
        "channels_first": arguments.is_channels_first(data_format),
    }
    read = _CORRELATION.reader(features1, features2)
    first = read.map("features1", features1)
    second = read.stock.cast(read.map("features2", features2), first.dtype.name)
    return _CORRELATION({"features1": first, "features2": second}, attributes, name)


def _four_sides(radius: Any) -> list[int]:
    """Returns [up, down, left, right]."""
    if not isinstance(radius, list | tuple) and getattr(radius, "ndim", 0) == 0:
        return [arguments.integer("radius", radius)] * 4
    if len(radius) != 2 or any(isinstance(x, list | tuple) and len(x) != 2 for x in radius):
        raise ValueError(
            f"radius must be an integer, (y, x) or ((up, down), (left, right)), got {radius!r}."
        )
    return [side for axis in radius for side in arguments.pair("radius", axis)]
