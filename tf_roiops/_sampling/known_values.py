"""A case for each op in `python -m tf_roiops`. Each reads the ramp at (y, x) = (1, 1.25)."""

import numpy as np

from tf_roiops._core.known_values import CHANNELS, Argument, Case, as_map, ramp
from tf_roiops._core.stock import stock_for
from tf_roiops._sampling.deformable import deform_aggregate, deform_attention
from tf_roiops._sampling.warping import dense_image_warp, grid_sample

_ONCE, _TWICE = ramp({5: 0.75, 6: 0.25}), ramp({5: 1.5, 6: 0.5})

CASES = {
    "grid_sample": Case(
        lambda features, grid: grid_sample(as_map(features), grid),
        5.25,
        {"features": _ONCE, "grid": Argument([[[-0.125, -0.25]]], [2, 8])},
    ),
    "dense_image_warp": Case(
        lambda image, flow: dense_image_warp(
            as_map(image), flow + np.zeros([1, 4, 4, 2], "float32")
        )[:, 0, 0],
        5.25,
        {"image": _ONCE, "flow": Argument([-1, -1.25], [-4, -1])},
    ),
    "deform_attention": Case(
        lambda values, locations, weights: deform_attention(
            stock_for(values).reshape(as_map(values), [1, 16, 1, CHANNELS]),
            locations,
            weights,
            level_shapes=[(4, 4)],
        ),
        10.5,
        {
            "values": _TWICE,
            "locations": Argument([[[[[[0.4375, 0.375]]]]]], [8, 32]),
            "weights": Argument(np.full([1] * 5, 2, "float32"), 5.25),
        },
    ),
    "deform_aggregate": Case(
        lambda features, offsets, weights: deform_aggregate(
            as_map(features), offsets, weights, 1, strides=4
        ),
        10.5,
        {
            "features": _TWICE,
            "offsets": Argument([[[[1.25, 1]]]], [2, 8]),
            "weights": Argument([[[[2.0]]]], 5.25),
        },
    ),
}
