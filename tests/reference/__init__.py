"""A slow, plain float64 version of every op, in NumPy alone.

Each function has the signature of its namesake in `tf_roiops`, for channels-last arrays and boxes
that carry their image index in the first column. It assumes valid input and returns a `Result`:

    output, backward = reference.roi_align(features, boxes, 7, spatial_scale=0.25)
    grad_features = backward(grad_output)["features"]
"""

from .align import multilevel_roi_align, ps_roi_align, roi_align, roi_align_rotated
from .common import Result
from .conv import deform_conv2d, deform_im2col
from .deform_pool import deform_ps_roi_pool
from .pool import ps_roi_pool, roi_pool

__all__ = [
    "Result",
    "deform_conv2d",
    "deform_im2col",
    "deform_ps_roi_pool",
    "multilevel_roi_align",
    "ps_roi_align",
    "ps_roi_pool",
    "roi_align",
    "roi_align_rotated",
    "roi_pool",
]
