"""Bad boxes and repacked maps in the CUDA kernels. check_cuda.py runs these on a card too."""

import functools

import numpy as np

from tests.boxes.cases import BOX_VARIANTS
from tests.support import cases
from tests.support.standalone import calls
from tests.support.standalone.checks import against_reference, results_of

# Position-sensitive cases with boxes enough for the kernels to repack the map.
REPACKED = {
    f"{op} {name}": cases.get(op, name)
    for op, name in [
        ("ps_roi_pool", "small6"),
        ("ps_roi_pool", "small14"),
        ("ps_roi_align", "small6"),
        ("ps_roi_align", "small11"),
        ("deform_ps_roi_pool", "small2"),
    ]
}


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
        # Atomics may add in another order, and then round the other way.
        tolerance = 1e-3 * np.abs(expected.values).max() * (got.name == "features")
        np.testing.assert_allclose(got.values, wanted, 0, tolerance, err_msg=got.name)


def listed(run):
    for title, case in REPACKED.items():
        yield f"{title}, repacked", functools.partial(against_reference, run, case, "float32")
    for variant in BOX_VARIANTS:
        for dtype in "float16", "float32":
            check = functools.partial(
                bad_boxes_give_nan_rows, run, cases.get(variant, "small2"), dtype
            )
            yield f"{variant} {dtype}, with bad boxes", check
