"""What the CUDA kernels make of bad boxes. check_cuda.py runs these on a card too."""

import functools

import numpy as np

from tests.boxes.cases import BOX_VARIANTS
from tests.support import cases
from tests.support.standalone import calls
from tests.support.standalone.checks import against_reference, results_of


def bad_boxes_give_nan_rows(run, case, dtype):
    """In the output and in the offsets' gradient. To everything else they are padding."""
    images = len(calls.as_list(case.arrays["features"])[0])
    spoilers = [(0, images), (0, -2), (0, 0.5), (0, np.nan), (1, np.nan), (2, np.inf), (4, -1e30)]
    count = len(spoilers)
    bad, padding = case.arrays["boxes"].copy(), case.arrays["boxes"].copy()
    bad[:count, 0], padding[:count, 0] = 0, -1
    for row, (column, value) in enumerate(spoilers):
        bad[row, column] = value
    padded = case.replace(boxes=padding)
    results = results_of(run, case.replace(boxes=bad), dtype, padded.grad_output)
    for got, expected in zip(results, against_reference(run, padded, dtype), strict=True):
        wanted = expected.values.copy()
        if got.name != "features":
            wanted[:count] = np.nan
        np.testing.assert_array_equal(got.values, wanted, got.name)


def listed(run):
    for variant in BOX_VARIANTS:
        for dtype in "float16", "float32":
            check = functools.partial(
                bad_boxes_give_nan_rows, run, cases.get(variant, "small2"), dtype
            )
            yield f"{variant} {dtype}, with bad boxes", check
