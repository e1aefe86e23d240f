"""A case for each op in `python -m tf_roiops`: one tap, moved from (0, 0) by a (y, x) offset."""

import numpy as np

from tf_roiops._convolution.functions import deform_conv2d, deform_im2col
from tf_roiops._core.known_values import CHANNELS, Argument, Case, as_map, ramp

CASES = {
    "deform_conv2d": Case(
        lambda features, offsets, mask, filters: deform_conv2d(
            as_map(features),
            offsets,
            filters * np.eye(CHANNELS, dtype="float32")[None, None],
            mask,
            strides=4,
        ),
        5.25,
        {
            "features": ramp({5: 0.75, 6: 0.25}),
            "offsets": Argument([[[[1, 1.25]]]], [4, 1]),
            "mask": Argument([[[[0.5]]]], 10.5),
            "filters": Argument(2.0, 2.625),
        },
    ),
    "deform_im2col": Case(
        lambda features, offsets, mask: deform_im2col(
            as_map(features), offsets, 1, mask, strides=4
        ),
        10.5,
        {
            "features": ramp({5: 1.5, 6: 0.5}),
            "offsets": Argument([[[[1, 1.25]]]], [8, 2]),
            "mask": Argument([[[[2.0]]]], 5.25),
        },
    ),
}
