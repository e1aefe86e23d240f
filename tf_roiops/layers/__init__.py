"""Keras 3 layers. Importing tf_roiops registers them, so saved models need no `custom_objects`."""

from tf_roiops._boxes.deform_roi_pool import DeformRoIPool
from tf_roiops._boxes.layers import (
    DeformPSRoIPool,
    MultilevelRoIAlign,
    MultilevelRoIAlignRotated,
    PSRoIAlign,
    PSRoIPool,
    RoIAlign,
    RoIAlignRotated,
    RoIPool,
)
from tf_roiops._convolution.layers import DeformConv2D
from tf_roiops._correlation.layers import Correlation
from tf_roiops._masks.layers import PasteMasks
from tf_roiops._matching.layers import DecodeBoxes, LinearAssignment, MatchBoxes, TakeRows
from tf_roiops._overlap.layers import NMS, BoxIoU, RotatedIoU, RotatedNMS, SelectDetections
from tf_roiops._resizing.layers import Interpolate
from tf_roiops._sampling.attention_layer import DeformAttention
from tf_roiops._sampling.layers import AffineGrid, DeformAggregate, DenseImageWarp, GridSample

__all__ = [
    "NMS",
    "AffineGrid",
    "BoxIoU",
    "Correlation",
    "DecodeBoxes",
    "DeformAggregate",
    "DeformAttention",
    "DeformConv2D",
    "DeformPSRoIPool",
    "DeformRoIPool",
    "DenseImageWarp",
    "GridSample",
    "Interpolate",
    "LinearAssignment",
    "MatchBoxes",
    "MultilevelRoIAlign",
    "MultilevelRoIAlignRotated",
    "PSRoIAlign",
    "PSRoIPool",
    "PasteMasks",
    "RoIAlign",
    "RoIAlignRotated",
    "RoIPool",
    "RotatedIoU",
    "RotatedNMS",
    "SelectDetections",
    "TakeRows",
]
