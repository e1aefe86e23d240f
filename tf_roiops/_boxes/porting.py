"""Ports the weights on either side of a pooling op."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tf_roiops._core import arguments
from tf_roiops._core.arguments import Pair


def dense_kernel(weight: ArrayLike, *, pooled_size: Pair) -> NDArray[Any]:
    """Turns the `[outputs, inputs]` weight of the first dense layer after pooling into a kernel.

    That layer was trained on bins flattened as (channel, row, column), and will now get them as
    (row, column, channel). A plain transpose has the right shape and gives wrong results. Later
    dense layers need only the transpose. Paddle stores `[inputs, outputs]`: pass `weight.T`.

    Args:
        weight: `[outputs, channels * rows * columns]`.
        pooled_size: The `output_size` of the pooling: an int or `(rows, columns)`.

    Returns:
        `[rows * columns * channels, outputs]`.

    Examples:
        >>> two_channels_of_three_bins = [[10, 11, 12, 20, 21, 22]]
        >>> dense_kernel(two_channels_of_three_bins, pooled_size=(1, 3))[:, 0].tolist()
        [10, 20, 11, 21, 12, 22]
    """
    array = arguments.real_array("weight", weight, ("outputs", "inputs"))
    outputs, inputs = array.shape
    bins = _bins("pooled_size", pooled_size, inputs, "inputs")
    return array.reshape(outputs, inputs // bins, bins).T.reshape(inputs, outputs).copy()


def position_sensitive_channels(weight: ArrayLike, *, group_size: Pair) -> NDArray[Any]:
    """Reorders a last axis of (row, column, output) into the (output, row, column) that we read.

    Apply it to the kernel and the bias of the layer that makes the score maps, if that was trained
    with each bin's channels together, as in the TensorFlow Object Detection API. Weights from
    torchvision, MXNet and Paddle are in the right order already, and need only `conv_kernel`.

    Args:
        weight: A Keras kernel, a bias or a channels-last map.
        group_size: The grid of score maps: an int or `(rows, columns)`.

    Returns:
        An array of the same shape, with its last axis reordered.

    Examples:
        >>> three_bins_of_two_outputs = [10, 20, 11, 21, 12, 22]
        >>> position_sensitive_channels(three_bins_of_two_outputs, group_size=(1, 3)).tolist()
        [10, 11, 12, 20, 21, 22]
    """
    array = arguments.real_array("weight", weight)
    if array.ndim == 0:
        raise ValueError("weight must have an axis of channels, got a scalar.")
    channels = array.shape[-1]
    bins = _bins("group_size", group_size, channels, "channels in its last axis")
    return array.take(np.arange(channels).reshape(bins, channels // bins).T.ravel(), axis=-1)


def _bins(name: str, size: Pair, length: int, unit: str) -> int:
    rows, columns = arguments.pair(name, size)
    if min(rows, columns) < 1:
        raise ValueError(f"{name} must be at least 1, got {size}.")
    if length % (rows * columns):
        raise ValueError(
            f"weight has {length} {unit}, which is not a multiple of the {rows * columns} bins "
            f"of {name}={size}."
        )
    return rows * columns
