"""A pretrained ResNet-18, and a deformable feature pyramid on top of it."""

from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import layers
from numpy.typing import NDArray

from tf_roiops import porting
from tf_roiops.layers import DeformConv2D

Weights = dict[str, NDArray[Any]]

STRIDES = (4, 8, 16)
WIDTH = 64

_IMAGENET_MEAN = 255 * np.array([0.485, 0.456, 0.406])
_IMAGENET_STD = 255 * np.array([0.229, 0.224, 0.225])


def build_pyramid(weights: Weights) -> keras.Model:
    """Maps RGB images in [0, 255], whose sides are multiples of 16, to a map for each stride."""
    images = keras.Input((None, None, 3))
    x = layers.Normalization(mean=_IMAGENET_MEAN, variance=_IMAGENET_STD**2)(images)
    levels: list[Tensor] = []
    merged = None
    for stage in reversed(resnet_stages(x, weights)):
        lateral = layers.Conv2D(WIDTH, 1, use_bias=False)(stage)
        # On the backbone's large, one-sided features, Adam would throw the offsets about.
        lateral = layers.BatchNormalization(momentum=0.95)(lateral)
        merged = lateral if merged is None else lateral + layers.UpSampling2D()(merged)
        smooth = DeformConv2D(WIDTH, 3, padding="same", modulated=True)
        levels.insert(0, smooth(merged))
    return keras.Model(images, levels, name="pyramid")


def resnet_stages(x: Tensor, weights: Weights) -> list[Tensor]:
    """Leaves out the fourth stage, whose stride of 32 is too coarse for small objects."""

    def convolve(x: Tensor, conv: str, norm: str, stride: int = 1) -> Tensor:
        # Batch norm is frozen, as batches are tiny, and so it folds into the convolution.
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = porting.conv_kernel(weights[f"{conv}.weight"]) * gain
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        size, filters = kernel.shape[0], kernel.shape[-1]
        if stride > 1:
            # PyTorch pads both ends alike. With a stride, "same" does not.
            x = layers.ZeroPadding2D(size // 2)(x)
        layer = layers.Conv2D(filters, size, stride, "same" if stride == 1 else "valid")
        x = layer(x)
        layer.set_weights([kernel, bias])
        layer.trainable = conv.startswith(("layer2", "layer3"))
        return x

    def block(x: Tensor, name: str, stride: int) -> Tensor:
        y = keras.ops.relu(convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = convolve(y, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return keras.ops.relu(x + y)

    x = keras.ops.relu(convolve(x, "conv1", "bn1", 2))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    stages = []
    for name, stride in ("layer1", 1), ("layer2", 2), ("layer3", 2):
        x = block(block(x, f"{name}.0", stride), f"{name}.1", 1)
        stages.append(x)
    return stages
