"""Rearranges weights from other frameworks for Keras. NumPy arrays go in, and new ones come out.

PyTorch, MXNet, Paddle and Chainer keep channels first, and Keras keeps them last. Biases, and the
order of offsets and of position-sensitive channels, need no change, but for Chainer's offsets.
"""

from tf_roiops._boxes.porting import dense_kernel, position_sensitive_channels
from tf_roiops._convolution.porting import conv_kernel, deform_conv_weights
from tf_roiops._sampling.porting import deform_aggregate_weights, deform_attention_weights

__all__ = [
    "conv_kernel",
    "deform_aggregate_weights",
    "deform_attention_weights",
    "deform_conv_weights",
    "dense_kernel",
    "position_sensitive_channels",
]
