"""Rearranges weights from other frameworks for Keras. NumPy arrays go in, and new ones come out.

PyTorch, MXNet, Paddle and Chainer keep channels first, and Keras keeps them last. Biases, and the
order of offsets and of position-sensitive channels, need no change, but for Chainer's offsets.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tf_roiops import _arguments as arguments
from tf_roiops._arguments import Pair

__all__ = ["conv_kernel", "deform_conv_weights", "dense_kernel", "position_sensitive_channels"]

_CONV_AXES = ("outputs", "inputs / groups", "height", "width")


def conv_kernel(weight: ArrayLike) -> NDArray[Any]:
    """Turns `[outputs, inputs / groups, height, width]` into Keras' kernel layout.

    The result suits `Conv2D`, `DeformConv2D` and `deform_conv2d`. The weight of an ungrouped
    transposed convolution, `[inputs, outputs, height, width]`, likewise suits `Conv2DTranspose`.

    >>> conv_kernel(np.zeros([16, 8, 3, 5])).shape
    (3, 5, 8, 16)
    """
    return _array("weight", weight, _CONV_AXES).transpose(2, 3, 1, 0).copy()


def dense_kernel(weight: ArrayLike, *, pooled_size: Pair) -> NDArray[Any]:
    """Turns the `[outputs, inputs]` weight of the first dense layer after pooling into a kernel.

    That layer was trained on bins flattened as (channel, row, column), and will now get them as
    (row, column, channel). A plain transpose has the right shape and gives wrong results. Later
    dense layers need only the transpose. Paddle stores `[inputs, outputs]`: pass `weight.T`.

    >>> two_channels_of_three_bins = [[10, 11, 12, 20, 21, 22]]
    >>> dense_kernel(two_channels_of_three_bins, pooled_size=(1, 3))[:, 0].tolist()
    [10, 20, 11, 21, 12, 22]

    Args:
        weight: `[outputs, channels * rows * columns]`.
        pooled_size: The `output_size` of the pooling: an int or `(rows, columns)`.
    """
    array = _array("weight", weight, ("outputs", "inputs"))
    outputs, inputs = array.shape
    bins = _bins("pooled_size", pooled_size, inputs, "inputs")
    return array.reshape(outputs, inputs // bins, bins).T.reshape(inputs, outputs).copy()


def deform_conv_weights(
    weight: ArrayLike,
    bias: ArrayLike | None,
    predictor_weight: ArrayLike,
    predictor_bias: ArrayLike | None,
    *,
    modulation_scale: float = 1.0,
) -> list[NDArray[Any]]:
    """Returns the list for `DeformConv2D.set_weights`, from a deformable layer and its predictor.

    The predictor is packed as mmcv's `conv_offset` is: all the (y, x) offsets and then, in DCNv2,
    all the modulation logits. Code that cuts it in three and joins the first two parts has this
    order too. If offsets and logits come from two convolutions, concatenate their weights and
    their biases along axis 0, offsets first.

    >>> ported = deform_conv_weights(np.ones([16, 8, 3, 3]), None, np.ones([27, 8, 3, 3]), None)
    >>> [array.shape for array in ported]
    [(3, 3, 8, 16), (3, 3, 8, 27), (27,)]

    Args:
        weight: `[outputs, inputs / groups, height, width]`.
        bias: `[outputs]`, or None for a layer made with `use_bias=False`.
        predictor_weight: `[offset groups * height * width * (2 or 3), inputs, height, width]`.
        predictor_bias: One value for each output of the predictor, or None for zeros.
        modulation_scale: 2 if the source modulates by `2 * sigmoid`. It is folded into the kernel,
            since `DeformConv2D` uses a plain sigmoid.
    """
    kernel = conv_kernel(weight)
    predictor = conv_kernel(_array("predictor_weight", predictor_weight, _CONV_AXES))
    height, width, _, outputs = kernel.shape
    if predictor.shape[:2] != (height, width):
        raise ValueError(
            f"predictor_weight must have the {height} x {width} window of weight, got "
            f"{predictor.shape[0]} x {predictor.shape[1]}. To keep such a predictor, make it a "
            "Conv2D and give DeformConv2D predict_offsets=False."
        )
    predicted, taps = predictor.shape[3], height * width
    if predicted % (2 * taps) and predicted % (3 * taps):
        raise ValueError(
            f"predictor_weight must have {2 * taps} outputs for each offset group, or {3 * taps} "
            f"with modulation, got {predicted}."
        )
    scale = arguments.number("modulation_scale", modulation_scale)
    if predictor_bias is None:
        predictor_bias = np.zeros(predicted, predictor.dtype)
    return [
        kernel * scale,
        *([] if bias is None else [_bias("bias", bias, outputs)]),
        predictor,
        _bias("predictor_bias", predictor_bias, predicted),
    ]


def position_sensitive_channels(weight: ArrayLike, *, group_size: Pair) -> NDArray[Any]:
    """Reorders a last axis of (row, column, output) into the (output, row, column) that we read.

    Apply it to the kernel and the bias of the layer that makes the score maps, if that was trained
    with each bin's channels together, as in the TensorFlow Object Detection API. Weights from
    torchvision, MXNet and Paddle are in the right order already, and need only `conv_kernel`.

    >>> three_bins_of_two_outputs = [10, 20, 11, 21, 12, 22]
    >>> position_sensitive_channels(three_bins_of_two_outputs, group_size=(1, 3)).tolist()
    [10, 11, 12, 20, 21, 22]

    Args:
        weight: A Keras kernel, a bias or a channels-last map.
        group_size: The grid of score maps: an int or `(rows, columns)`.
    """
    array = _array("weight", weight)
    if array.ndim == 0:
        raise ValueError("weight must have an axis of channels, got a scalar.")
    channels = array.shape[-1]
    bins = _bins("group_size", group_size, channels, "channels in its last axis")
    return array.take(np.arange(channels).reshape(bins, channels // bins).T.ravel(), axis=-1)


def _array(name: str, value: ArrayLike, axes: tuple[str, ...] | None = None) -> NDArray[Any]:
    array = np.asarray(value)
    # bfloat16 is no subtype of np.number, but it does cast.
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise TypeError(f"{name} must be an array of real numbers, got {type(value).__name__}.")
    if axes is not None and array.ndim != len(axes):
        raise ValueError(f"{name} must have shape [{', '.join(axes)}], got {array.shape}.")
    return array


def _bias(name: str, value: ArrayLike, outputs: int) -> NDArray[Any]:
    array = _array(name, value)
    if array.shape != (outputs,):
        raise ValueError(f"{name} must have shape ({outputs},), got {array.shape}.")
    return array.copy()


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
