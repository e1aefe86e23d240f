"""Second stages. Each maps a pyramid and `[B, N, 4]` boxes to `[B, N, outputs]`."""

import keras
from keras import KerasTensor as Tensor
from keras import layers

from tf_roiops.layers import DeformPSRoIPool, MultilevelRoIAlign, PSRoIPool

from .backbone import STRIDES, WIDTH

BINS = 7


def roi_align(pyramid: list[Tensor], boxes: Tensor, outputs: int) -> Tensor:
    """Faster R-CNN: each box is pooled from the level that suits it, then goes through an MLP."""
    pool = MultilevelRoIAlign(
        BINS,
        spatial_scales=[1 / stride for stride in STRIDES],
        sampling_ratio=2,
        canonical_size=96,  # Boxes under 48 pixels read stride 4, and those from 96 up stride 16.
    )
    x = layers.Reshape((-1, BINS * BINS * WIDTH))(pool(pyramid, boxes))
    x = layers.Dense(256, "relu")(x)
    x = layers.Dense(256, "relu")(x)
    return layers.Dense(outputs, kernel_initializer=keras.initializers.RandomNormal(0, 0.05))(x)


def rfcn(pyramid: list[Tensor], boxes: Tensor, outputs: int) -> Tensor:
    """R-FCN: each bin has score maps of its own, and the bins vote."""
    maps = layers.Conv2D(outputs * BINS * BINS, 1)(_shared_features(pyramid))
    votes = PSRoIPool(BINS, spatial_scale=1 / STRIDES[0])(maps, boxes)
    return keras.ops.mean(votes, axis=(2, 3))


def deformable_rfcn(pyramid: list[Tensor], boxes: Tensor, outputs: int) -> Tensor:
    """Deformable R-FCN: a first pooling, of two more maps for each bin, says where it moves."""
    features = _shared_features(pyramid)
    maps = layers.Conv2D(outputs * BINS * BINS, 1)(features)
    offset_maps = layers.Conv2D(2 * BINS * BINS, 1, kernel_initializer="zeros")(features)
    pool = DeformPSRoIPool(BINS, spatial_scale=1 / STRIDES[0], sampling_ratio=2)
    votes = pool(maps, boxes, pool(offset_maps, boxes))
    return keras.ops.mean(votes, axis=(2, 3))


def _shared_features(pyramid: list[Tensor]) -> Tensor:
    return layers.Conv2D(2 * WIDTH, 1, activation="relu")(pyramid[0])


HEADS = {"roi-align": roi_align, "rfcn": rfcn, "deformable-rfcn": deformable_rfcn}


def build_head(name: str, outputs: int) -> keras.Model:
    pyramid = [keras.Input((None, None, WIDTH)) for _ in STRIDES]
    boxes = keras.Input((None, 4))
    return keras.Model([*pyramid, boxes], HEADS[name](pyramid, boxes, outputs), name="head")
