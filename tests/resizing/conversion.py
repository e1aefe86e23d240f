"""What the tests of the converters give them."""

import numpy as np

from tests.resizing.cases import drawn
from tests.support import cases, harness

_SIZE = cases.small("interpolate")
OWN_NODES = {
    "interpolate": (_SIZE, "Resize", 1),
    "interpolate-bicubic": (
        drawn((1, 5, 7, 3), scale_factor=(2, 1.5), mode="bicubic"),
        "Resize",
        1,
    ),
    "interpolate-volume": (drawn((1, 3, 4, 5, 2), (5, 3, 1), align_corners=True), "Resize", 1),
}
ONNX_TWINS = {
    "interpolate-antialias": cases.get("interpolate", "small1"),
    "interpolate-area": drawn((2, 9, 40, 3), scale_factor=(0.7, 0.45), mode="area"),
}
CASES = {"interpolate": _SIZE} | ONNX_TWINS
# Their twins use float64, which only export_litert knows how to avoid.
IN_FLOAT64 = ("interpolate-area",)


def known_shape(name, x):
    return [*[None] * (x.shape.rank - 1), x.shape[-1]]


def without_pixels(case):
    return case.with_maps(case.maps[:, :0])


def odd_inputs(case, finite_maps=False):
    """Yields a case of another size, with its native output."""
    smaller = case.with_maps(np.ascontiguousarray(case.maps[:, :3, :3]))
    yield smaller, harness.output_of(smaller)
