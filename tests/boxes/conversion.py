"""What the tests of the converters give them."""

import numpy as np
import tensorflow as tf

from tests.boxes import layouts
from tests.boxes.cases import BOX_OPS
from tests.support import cases, harness

CASES = {op: cases.small(op) for op in BOX_OPS}
CASES |= {
    op: x.replace(sampling_ratio=(1, 2)) for op, x in CASES.items() if "sampling_ratio" in x.options
}
# Loops take longest to convert, so one op stands for the others whose ratio may be adaptive.
CASES["roi_align-max"] = cases.small("roi_align-max").replace(sampling_ratio=0)
# A single bin or sample makes constants of zeros, which converters are keen to fold.
CASES["one_bin"] = CASES["deform_ps_roi_pool"].replace(
    offsets=None, output_size=1, sampling_ratio=1
)

_ALIGN, _PYRAMID = cases.small("roi_align"), cases.small("multilevel_roi_align")
_GIVEN_LEVELS = cases.small("multilevel_roi_align-levels")
# Each with the kind of ONNX's node that does its work, and how many of those.
OWN_NODES = {
    name: (case, "RoiAlign", len(tf.nest.flatten(case.maps)))
    for name, case in {
        "adaptive": _ALIGN.replace(sampling_ratio=0, aligned=True),
        "fixed": _ALIGN.replace(sampling_ratio=2, aligned=True),
        "unaligned": _ALIGN.replace(sampling_ratio=0, aligned=False),
        "pyramid": _PYRAMID.replace(sampling_ratio=0),
        "given_levels": _GIVEN_LEVELS.replace(sampling_ratio=2),
    }.items()
}
ONNX_TWINS = {name: CASES[name] for name in [*BOX_OPS, "roi_align-max"]}
# OpenVINO refuses a loop whose tensors grow.
NOT_IN_OPENVINO = ("roi_pool-twin", "ps_roi_pool-twin", "roi_align-max-twin")


def known_shape(name, x):
    return [None, None, None, x.shape[3]] if name == "features" else [None, *x.shape[1:]]


def odd_inputs(case, finite_maps=False):
    """Yields cases, each with its output: NaN in the map, a bad box and padding; and no boxes."""
    spoiled = case.with_maps(harness.each(np.copy, case.maps))
    tf.nest.flatten(spoiled.maps)[0][:, 0, 0] = 5 if finite_maps else np.nan
    expected = harness.output_of(spoiled)
    expected[0], expected[1] = np.nan, 0
    yield layouts.with_box_entries(spoiled, np.s_[:2, :2], [[0, np.nan], [-1, np.nan]]), expected
    yield layouts.take_rows(case, []), case.output[:0]


def without_pixels(case):
    return case.with_maps(harness.each(lambda x: x[:, :0], case.maps))
