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
from tf_roiops._correlation.layers import Correlation
from tf_roiops._overlap.layers import RotatedIoU, RotatedNMS
from tf_roiops._sampling.attention_layer import DeformAttention
from tf_roiops._sampling.layers import AffineGrid, DeformAggregate, DenseImageWarp, GridSample

__all__ = [
    "AffineGrid",
    "Correlation",
    "DeformAggregate",
    "DeformAttention",
    "DeformConv2D",
    "DeformPSRoIPool",
    "DeformRoIPool",
    "DenseImageWarp",
    "GridSample",
    "MultilevelRoIAlign",
    "PSRoIAlign",
    "PSRoIPool",
    "RoIAlign",
    "RoIAlignRotated",
    "RoIPool",
    "RotatedIoU",
    "RotatedNMS",
]
