"""What the tests of the converters give them."""

import numpy as np

from tests.correlation.cases import drawn
from tests.support import cases, harness

CASES = {
    "correlation": cases.small("correlation"),
    "correlation-stereo": drawn((1, 3, 5, 4), (0, (3, 0)), dilation=2, reduction="sum"),
}
OWN_NODES = {}
ONNX_TWINS = CASES


def known_shape(name, x):
    return [None, None, None, x.shape[3]]


def odd_inputs(case, finite_maps=False):
    """Yields a case with NaN beside the padding and one of a single pixel, with native outputs."""
    spoiled = case.replace(**{name: np.copy(x) for name, x in case.arrays.items()})
    spoiled.arrays["features1"][0, 0, 0, 0] = spoiled.arrays["features2"][0, -1, -1, -1] = np.nan
    tiny = case.replace(**{name: x[:, :1, :1] for name, x in case.arrays.items()})
    for odd in spoiled, tiny:
        yield odd, harness.output_of(odd)
