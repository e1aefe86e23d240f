"""Turns a case into an odd but valid one."""

import numpy as np

from tests.boxes import layouts
from tests.support import harness


def slice_features(case, index):
    return case.replace(features=harness.each(lambda x: x[index], case.arrays["features"]))


def with_corners(case, corners):
    """Returns the case with these boxes, given in pixels of its (finest) map, on image 1."""
    scale = case.options.get("spatial_scale") or case.options["spatial_scales"][0]
    corners = np.array(corners) / scale
    if case.op.endswith("rotated"):
        low, high = corners[:, :2], corners[:, 2:]
        corners = np.column_stack([(low + high) / 2, high - low, np.full(len(corners), 0.3)])
    boxes = np.column_stack([np.ones(len(corners)), corners]).astype(np.float32)
    case = layouts.take_rows(case, range(len(boxes))).replace(boxes=boxes)
    return case.replace(sampling_ratio=0) if "align" in case.op else case
