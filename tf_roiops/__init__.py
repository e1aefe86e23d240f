"""Region and deformable operators for TensorFlow and JAX, with gradients and Keras layers."""

import importlib as _importlib
import typing as _typing

import wrapt as _wrapt

from tf_roiops import porting
from tf_roiops._boxes.align import (
    multilevel_roi_align,
    multilevel_roi_align_rotated,
    roi_align,
    roi_align_rotated,
)
from tf_roiops._boxes.pooling import deform_ps_roi_pool, ps_roi_align, ps_roi_pool, roi_pool
from tf_roiops._convolution.functions import deform_conv2d, deform_im2col
from tf_roiops._core.library import BUILD_INFO as _BUILD_INFO
from tf_roiops._core.stock import uses_tensorflow as _uses_tensorflow
from tf_roiops._correlation.functions import correlation
from tf_roiops._masks.functions import paste_masks
from tf_roiops._matching.coding import decode_boxes, encode_boxes
from tf_roiops._matching.functions import linear_assignment, match_boxes
from tf_roiops._matching.rows import take_rows
from tf_roiops._overlap.corners import enclosing_rotated_box, rotated_box_corners
from tf_roiops._overlap.iou import rotated_iou
from tf_roiops._overlap.suppression import nms, rotated_nms, select_detections
from tf_roiops._overlap.upright_iou import box_iou
from tf_roiops._resizing.functions import interpolate
from tf_roiops._sampling.affine import affine_grid
from tf_roiops._sampling.deformable import deform_aggregate, deform_attention
from tf_roiops._sampling.warping import dense_image_warp, grid_sample

if _typing.TYPE_CHECKING or _uses_tensorflow():
    # isort: off
    from tf_roiops._tensorflow.public import export_litert, export_onnx, library_path, portable
    from tf_roiops import layers
else:
    # Keras cannot be imported before its back end is chosen. It needs the layers to load a file.
    _wrapt.register_post_import_hook(
        lambda _: _importlib.import_module("tf_roiops.layers"), "keras"
    )

    def __getattr__(name: str) -> _typing.Any:
        if name == "layers":
            return _importlib.import_module("tf_roiops.layers")
        if name in __all__:  # This raises an ImportError that says how to get TensorFlow.
            return getattr(_importlib.import_module("tf_roiops._tensorflow.public"), name)
        raise AttributeError(f"module 'tf_roiops' has no attribute {name!r}")


__version__: str = _BUILD_INFO["version"]

__all__ = [
    "affine_grid",
    "box_iou",
    "correlation",
    "decode_boxes",
    "deform_aggregate",
    "deform_attention",
    "deform_conv2d",
    "deform_im2col",
    "deform_ps_roi_pool",
    "dense_image_warp",
    "enclosing_rotated_box",
    "encode_boxes",
    "export_litert",
    "export_onnx",
    "grid_sample",
    "interpolate",
    "layers",
    "library_path",
    "linear_assignment",
    "match_boxes",
    "multilevel_roi_align",
    "multilevel_roi_align_rotated",
    "nms",
    "paste_masks",
    "portable",
    "porting",
    "ps_roi_align",
    "ps_roi_pool",
    "roi_align",
    "roi_align_rotated",
    "roi_pool",
    "rotated_box_corners",
    "rotated_iou",
    "rotated_nms",
    "select_detections",
    "take_rows",
]
