"""What the tests of the converters give them."""

import numpy as np

from tests.convolution.cases import CONV_OPS
from tests.support import cases, harness

CASES = {op: cases.small(op) for op in CONV_OPS}
# A single tap makes constants of zeros, which converters are keen to fold.
CASES["one_tap"] = cases.get("deform_conv2d", "small3")

_CONVOLUTIONS = [cases.get("deform_conv2d", f"small{seed}") for seed in range(8)]


def _fits_onnx(case):
    strided = np.max(case.options.get("strides", 1)) > 1
    same = str(case.options.get("padding")).lower() == "same"
    return case.options.get("border", "zeros") == "zeros" and not (same and strided)


# Each with the kind of ONNX's node that does its work, and how many of those.
OWN_NODES = {f"conv{x.seed}": (x, "DeformConv", 1) for x in _CONVOLUTIONS if _fits_onnx(x)}
ONNX_TWINS = {f"conv{x.seed}": x for x in _CONVOLUTIONS if not _fits_onnx(x)}
ONNX_TWINS["deform_im2col"] = CASES["deform_im2col"]


def known_shape(name, x):
    return x.shape if name == "filters" else [None, None, None, x.shape[3]]


def odd_inputs(case, finite_maps=False):
    """Yields a case whose map and offsets are not all finite, with the native op's output."""
    if finite_maps:
        return
    spoiled = case.with_maps(np.copy(case.maps)).off_pixel_centres()
    spoiled.maps[:, 0, 0] = np.nan
    spoiled.arrays["offsets"][0, 2, [1, 2], [0, 1]] = np.nan, np.inf
    yield spoiled, harness.output_of(spoiled)


def without_pixels(case):
    """Has no images, since a window must fit its map."""
    return case.replace(**{x: case.arrays[x][:0] for x in case.given(case.per_row)})
