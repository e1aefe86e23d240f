"""A case for `python -m tf_roiops`."""

from tf_roiops._core.known_values import Case, as_map, ramp
from tf_roiops._resizing.functions import interpolate

CASES = {
    # The one output lies between the four middle pixels.
    "interpolate": Case(
        lambda pixels: interpolate(as_map(pixels), (1, 1)),
        7.5,
        {"pixels": ramp(dict.fromkeys([5, 6, 9, 10], 0.25))},
    ),
}
