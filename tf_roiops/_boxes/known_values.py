"""A case for each box op in `python -m tf_roiops`."""

import numpy as np

from tf_roiops._boxes import align, pooling
from tf_roiops._core.known_values import CHANNELS, Argument, Case, as_map, ramp
from tf_roiops._core.stock import Array

_BETWEEN_5_AND_6 = {"features": ramp({5: 0.75, 6: 0.25})}


def _marked(pixels: Array) -> Array:
    """Adds 100 to the channels that the second of two position-sensitive bins should read."""
    return as_map(pixels) + np.float32(100 * (np.arange(CHANNELS) % 2))


CASES = {
    "roi_align": Case(
        lambda features: align.roi_align(as_map(features), [[1.25, 1, 2.25, 2]], 1),
        5.25,
        _BETWEEN_5_AND_6,
    ),
    # The same box at stride 16, where its size sends it.
    "multilevel_roi_align": Case(
        lambda features: align.multilevel_roi_align(
            [as_map(-features), as_map(features)],
            [[20, 16, 36, 32]],
            1,
            spatial_scales=[1 / 8, 1 / 16],
            canonical_size=16,
        ),
        5.25,
        _BETWEEN_5_AND_6,
    ),
    # An upright box of two pixels, turned to lie on pixels 5 and 6.
    "roi_align_rotated": Case(
        lambda features: align.roi_align_rotated(
            as_map(features), [[2, 1.5, 1, 2, 90]], 1, angle_unit="degrees"
        ),
        5.5,
        {"features": ramp({5: 0.5, 6: 0.5})},
    ),
    "multilevel_roi_align_rotated": Case(
        lambda features: align.multilevel_roi_align_rotated(
            [as_map(-features), as_map(features)],
            [[32, 24, 16, 32, 90]],
            1,
            spatial_scales=[1 / 8, 1 / 16],
            canonical_size=16,
            angle_unit="degrees",
        ),
        5.5,
        {"features": ramp({5: 0.5, 6: 0.5})},
    ),
    "roi_pool": Case(
        lambda features: pooling.roi_pool(as_map(features), [[0, 0, 2, 1]], 1),
        6,
        {"features": ramp({6: 1})},
    ),
    "ps_roi_pool": Case(
        lambda features: pooling.ps_roi_pool(_marked(features), [[0, 0, 3, 0]], (1, 2)),
        [[0.5], [102.5]],
        {"features": ramp(dict.fromkeys([0, 1, 2, 3], 0.5))},
    ),
    "ps_roi_align": Case(
        lambda features: pooling.ps_roi_align(_marked(features), [[0, 1, 4, 2]], (1, 2)),
        [[4.5], [106.5]],
        {"features": ramp(dict.fromkeys([4, 5, 6, 7], 0.5))},
    ),
    # One sample, moved from (0.5, 0.5). These offsets are (x, y).
    "deform_ps_roi_pool": Case(
        lambda features, offsets: pooling.deform_ps_roi_pool(
            as_map(features), [[1, 1, 1, 1]], offsets, 1, sampling_ratio=1, offset_scale=1.0
        ),
        5.25,
        {**_BETWEEN_5_AND_6, "offsets": Argument([[[[0.75, 0.5]]]], [1, 4])},
    ),
}
