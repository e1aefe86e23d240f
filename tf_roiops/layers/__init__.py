"""Keras 3 layers. Importing tf_roiops registers them, so saved models need no `custom_objects`."""

from tf_roiops._boxes.deform_roi_pool import DeformRoIPool
from tf_roiops._boxes.layers import (
    DeformPSRoIPool,
    MultilevelRoIAlign,
    PSRoIAlign,
    PSRoIPool,
    RoIAlign,
    RoIAlignRotated,
    RoIPool,
)
from tf_roiops._convolution.layers import DeformConv2D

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
