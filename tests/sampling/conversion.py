"""What the tests of the converters give them."""

import numpy as np

from tests.sampling.cases import SAMPLING_OPS
from tests.support import cases, harness

# A runtime rounds its own way, which on a tie picks another pixel.
CASES = {x: cases.small(x).off_pixel_centres() for x in (*SAMPLING_OPS, "grid_sample-volume")}
_GRID, _ATTENTION = CASES["grid_sample"], CASES["deform_attention"]
_RULES = {
    "nearest": _GRID.replace(mode="nearest", padding_mode="border"),
    "reflection": _GRID.replace(padding_mode="reflection", align_corners=True),
    "bicubic": _GRID.replace(mode="bicubic"),
    "pixel_list": _GRID.replace(coordinates="pixels", grid=4 * _GRID.arrays["grid"][:, 0]),
    "discrete": _ATTENTION.replace(mode="discrete"),
}
# Each with the kind of ONNX's node that does its work, and how many of those.
OWN_NODES = {
    name: (case, "GridSample", len(case.arrays.get("level_shapes", [0])))
    for name, case in (CASES | _RULES).items()
}
# OpenVINO has no GridSample for volumes.
NOT_IN_OPENVINO = ("grid_sample-volume",)
ONNX_TWINS = {"bicubic_reflection": _GRID.replace(mode="bicubic", padding_mode="reflection")}


def known_shape(name, x):
    if name == "level_shapes":
        return x.shape
    if name in ("values", "locations") or (name == "weights" and x.shape[3] < 6):
        return [None, None, *x.shape[2:]]
    return [None] * (x.ndim - 1) + [x.shape[-1]]


def odd_inputs(case, finite_maps=False):
    """Yields a case whose map and positions are not all finite, with the native op's output."""
    if finite_maps:
        return
    (name,) = case.given(case.positions)
    spoiled = case.replace(**{x: np.copy(case.arrays[x]) for x in (case.map_name, name)})
    spoiled.maps[:, 0, 0] = np.nan
    spoiled.arrays[name].flat[[3, 40]] = np.nan, np.inf
    yield spoiled, harness.output_of(spoiled)


def without_pixels(case):
    if case.op == "deform_attention":  # Only its first level is empty.
        shapes = case.arrays["level_shapes"].copy()
        values, shapes[0, 0] = case.maps[:, shapes[0].prod() :], 0
        return case.replace(values=values, level_shapes=shapes)
    names = [case.map_name] if case.op == "grid_sample" else case.differentiable
    return case.replace(**{x: case.arrays[x][:, :0] for x in names})
