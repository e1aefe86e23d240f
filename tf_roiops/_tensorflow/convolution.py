"""Never shows `tf.nn.conv2d` an empty input or output.

Given one, oneDNN's kernel returns the wrong shape, and Eigen's leaves a gradient unwritten or
crashes. Where nothing is added, the padding and the slice make no copy.
"""

import operator

import tensorflow as tf

from tf_roiops._core.specs import Attributes
from tf_roiops._core.stock import stock_for
from tf_roiops._core.window import stops
from tf_roiops._tensorflow.sizes import at_least, sizes


def convolve(
    features: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, window: Attributes
) -> tf.Tensor:
    shape, pads = sizes(features, 4), window["explicit_padding"]
    pairs, padding = [pads[:2], pads[2:]], window["padding"]
    # The smallest batch, height and width that give an output.
    spans = (1 if padding == "SAME" else kernel.shape[i] - sum(pairs[i]) for i in (0, 1))
    least = [1, *(max(span, 1) for span in spans)]
    missing = [*(at_least(n - size, 0) for n, size in zip(least, shape[:3], strict=True)), 0]
    may_be_empty = any(tf.is_tensor(count) or count for count in missing)
    if may_be_empty:
        # oneDNN would fuse a plain Pad with its convolution, which would then see the input.
        paddings = [[0, count] for count in missing]
        features = tf.raw_ops.PadV2(input=features, paddings=paddings, constant_values=0)
        # LiteRT's converter must know the channels, and loses them in the padding.
        features = tf.reshape(features, list(map(operator.add, shape, missing)))
    padding = [[0, 0], *pairs, [0, 0]] if padding == "EXPLICIT" else padding
    result = tf.nn.bias_add(tf.nn.conv2d(features, kernel, window["strides"], padding), bias)
    if not may_be_empty:
        return result
    _, (height, width) = stops(stock_for(features), shape[1:3], kernel.shape[:2], **window)
    return result[: shape[0], :height, :width]  # Under XLA, tf.slice has no second derivative.
