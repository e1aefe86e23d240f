"""Rearranges weights from other frameworks for Keras. NumPy arrays go in, and new ones come out.

PyTorch, MXNet, Paddle and Chainer keep channels first, and Keras keeps them last. Biases, and the
order of offsets and of position-sensitive channels, need no change, but for Chainer's offsets.
"""

from tf_roiops._boxes.porting import dense_kernel, position_sensitive_channels
from tf_roiops._convolution.porting import conv_kernel, deform_conv_weights

__all__ = ["conv_kernel", "deform_conv_weights", "dense_kernel", "position_sensitive_channels"]
