"""A case for `python -m tf_roiops`."""

from tf_roiops._core.known_values import Argument, Case
from tf_roiops._masks.functions import paste_masks

CASES = {
    # Each pixel of the mask covers two of the image, and fades over half a pixel on either side.
    "paste_masks": Case(
        lambda masks: paste_masks(masks, [[1, 0, 5, 1]], (1, 6), threshold=None),
        [1, 3, 5, 7, 6, 2],
        {"masks": Argument([[[4, 8]]])},
    ),
}
