"""Region and deformable operators for TensorFlow, with gradients and Keras layers."""

from tf_roiops import _library, layers, porting
from tf_roiops._library import library_path
from tf_roiops._ops.align import multilevel_roi_align, roi_align, roi_align_rotated
from tf_roiops._ops.convolution import deform_conv2d, deform_im2col
from tf_roiops._ops.pooling import deform_ps_roi_pool, ps_roi_align, ps_roi_pool, roi_pool
from tf_roiops._portable.mode import portable

__version__: str = _library.BUILD_INFO["version"]

__all__ = [
    "deform_conv2d",
    "deform_im2col",
    "deform_ps_roi_pool",
    "layers",
    "library_path",
    "multilevel_roi_align",
    "portable",
    "porting",
    "ps_roi_align",
    "ps_roi_pool",
    "roi_align",
    "roi_align_rotated",
    "roi_pool",
]
