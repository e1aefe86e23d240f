"""A case for the op in `python -m tf_roiops`."""

import numpy as np

from tf_roiops._core.known_values import Argument, Case, as_map
from tf_roiops._correlation.functions import correlation

_RAMP = np.arange(16, dtype="float32")
# The pixel to the left of each of 4 x 4 pixels that hold their own numbers, or 0 off the map.
_LEFT = np.where(_RAMP % 4 > 0, _RAMP - 1, 0)

CASES = {
    # A map of twos meets the pixel to its left, and then the pixel at its own place. So a pixel of
    # the ramp is met twice, unless it is in the last column.
    "correlation": Case(
        lambda features1, features2: correlation(as_map(features1), as_map(features2), (0, (1, 0))),
        2 * np.stack([_LEFT, _RAMP], -1).reshape(4, 4, 2),
        {
            "features1": Argument([2.0] * 16, (_LEFT + _RAMP) / 2),
            "features2": Argument(_RAMP, [2, 2, 2, 1] * 4),
        },
    ),
}
