"""What the tests of the converters give them."""

import numpy as np

from tests.convolution.cases import CONV_OPS
from tests.support import cases, harness

CASES = {op: cases.small(op) for op in CONV_OPS}
# A single tap makes constants of zeros, which converters are keen to fold.
CASES["one_tap"] = cases.get("deform_conv2d", "small3")


def known_shape(name, x):
    return x.shape if name == "filters" else [None, None, None, x.shape[3]]


def odd_inputs(case):
    """Yields a case whose map and offsets are not all finite, with the native op's output."""
    spoiled = case.with_maps(np.copy(case.maps)).off_pixel_centres()
    spoiled.maps[:, 0, 0] = np.nan
    spoiled.arrays["offsets"][0, 2, [1, 2], [0, 1]] = np.nan, np.inf
    yield spoiled, harness.output_of(spoiled)
