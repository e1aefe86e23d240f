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


def known_shape(name, x):
    return [None, None, None, x.shape[3]] if name == "features" else [None, *x.shape[1:]]


def odd_inputs(case):
    """Yields cases, each with its output: NaN in the map, a bad box and padding; and no boxes."""
    spoiled = case.with_maps(harness.each(np.copy, case.maps))
    tf.nest.flatten(spoiled.maps)[0][:, 0, 0] = np.nan
    expected = harness.output_of(spoiled)
    expected[0], expected[1] = np.nan, 0
    yield layouts.with_box_entries(spoiled, np.s_[:2, :2], [[0, np.nan], [-1, np.nan]]), expected
    yield layouts.take_rows(case, []), case.output[:0]
