"""The references of the box ops, for boxes that carry their image index in the first column."""

from .align import (
    multilevel_roi_align,
    multilevel_roi_align_rotated,
    ps_roi_align,
    roi_align,
    roi_align_rotated,
)
from .deform_pool import deform_ps_roi_pool
from .pool import ps_roi_pool, roi_pool

__all__ = [
    "deform_ps_roi_pool",
    "multilevel_roi_align",
    "multilevel_roi_align_rotated",
    "ps_roi_align",
    "ps_roi_pool",
    "roi_align",
    "roi_align_rotated",
    "roi_pool",
]
