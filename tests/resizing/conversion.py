"""What the tests of the converters give them."""

import numpy as np

from tests.support import cases, harness

CASES = {"interpolate": cases.small("interpolate")}
OWN_NODES = {}
ONNX_TWINS = CASES


def known_shape(name, x):
    return [*[None] * (x.shape.rank - 1), x.shape[-1]]


def odd_inputs(case, finite_maps=False):
    """Yields a case of a single pixel, with its native output."""
    tiny = case.with_maps(np.ascontiguousarray(case.maps[:, :1, :1]))
    yield tiny, harness.output_of(tiny)
