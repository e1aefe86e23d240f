"""Ports the weights of plain and deformable convolutions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tf_roiops._core import arguments

_CONV_AXES = ("outputs", "inputs / groups", "height", "width")


def conv_kernel(weight: ArrayLike) -> NDArray[Any]:
    """Turns `[outputs, inputs / groups, height, width]` into Keras' kernel layout.

    The result suits `Conv2D`, `DeformConv2D` and `deform_conv2d`. The weight of an ungrouped
    transposed convolution, `[inputs, outputs, height, width]`, likewise suits `Conv2DTranspose`.

    Args:
        weight: `[outputs, inputs / groups, height, width]`.

    Returns:
        `[height, width, inputs / groups, outputs]`.

    Examples:
        >>> conv_kernel(np.zeros([16, 8, 3, 5])).shape
        (3, 5, 8, 16)
    """
    return arguments.real_array("weight", weight, _CONV_AXES).transpose(2, 3, 1, 0).copy()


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
    order too. If offsets and logits come from two convolutions, concatenate their weights and their
    biases along axis 0, offsets first.

    Args:
        weight: `[outputs, inputs / groups, height, width]`.
        bias: `[outputs]`, or None for a layer made with `use_bias=False`.
        predictor_weight: `[offset groups * height * width * (2 or 3), inputs, height, width]`.
        predictor_bias: One value for each output of the predictor, or None for zeros.
        modulation_scale: 2 if the source modulates by `2 * sigmoid`. It is folded into the kernel,
            since `DeformConv2D` uses a plain sigmoid.

    Returns:
        The kernel, the bias if there is one, and the predictor's kernel and bias.

    Examples:
        >>> ported = deform_conv_weights(np.ones([16, 8, 3, 3]), None, np.ones([27, 8, 3, 3]), None)
        >>> [array.shape for array in ported]
        [(3, 3, 8, 16), (3, 3, 8, 27), (27,)]
    """
    kernel = conv_kernel(weight)
    predictor = conv_kernel(arguments.real_array("predictor_weight", predictor_weight, _CONV_AXES))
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


def _bias(name: str, value: ArrayLike, outputs: int) -> NDArray[Any]:
    array = arguments.real_array(name, value)
    if array.shape != (outputs,):
        raise ValueError(f"{name} must have shape ({outputs},), got {array.shape}.")
    return array.copy()
