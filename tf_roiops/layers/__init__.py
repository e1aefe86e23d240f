"""Keras 3 layers. Importing tf_roiops registers them, so saved models need no `custom_objects`."""

from tf_roiops.layers._convolution import DeformConv2D
from tf_roiops.layers._deform_roi_pool import DeformRoIPool
from tf_roiops.layers._pooling import (
    DeformPSRoIPool,
    MultilevelRoIAlign,
    PSRoIAlign,
    PSRoIPool,
    RoIAlign,
    RoIAlignRotated,
    RoIPool,
)

__all__ = [
    "DeformConv2D",
    "DeformPSRoIPool",
    "DeformRoIPool",
    "MultilevelRoIAlign",
    "PSRoIAlign",
    "PSRoIPool",
    "RoIAlign",
    "RoIAlignRotated",
    "RoIPool",
]
