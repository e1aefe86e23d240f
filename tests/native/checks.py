"""Checks of a back end, given as `run(call)`, which returns a list of `calls.Tensor`."""

import cases
import numpy as np

from native import calls

_ROUNDING = {"float16": 2.0**-11, "bfloat16": 2.0**-8}
# Each op, and RoIAlign's other mode.
VARIANTS = (*cases.OPS, "roi_align-max")


def case_of(variant, name):
    op, _, mode = variant.partition("-")
    case = cases.get(op, name)
    return case.replace(mode=mode or "avg") if op == "roi_align" else case


def results_of(run, case, dtype, grad=None):
    """Returns the output and then every gradient."""
    call = calls.forward(case.op, case.arrays, case.options, dtype)
    return run(call) + run(call.gradient(case.grad_output if grad is None else grad))


def assert_close(got, expected, rounded_inside=False):
    """Allows the error of float32 (or float64) arithmetic, then one rounding to 16 bits.

    `rounded_inside` is the type, if any, to which terms were rounded before they were summed.
    """
    assert got.stored.shape == expected.shape, got.name
    share = 1e-10 if got.dtype == "float64" else 3e-5 + _ROUNDING.get(rounded_inside, 0)
    np.testing.assert_allclose(
        got.values.astype(np.float64),
        expected,
        rtol=1.01 * _ROUNDING.get(got.dtype, 0),
        atol=share * np.abs(expected).max(initial=1),
        equal_nan=False,
        err_msg=got.name,
    )


def against_reference(run, case, dtype, cuda=False):
    results = results_of(run, case, dtype)
    given = [name for name in calls.DIFFERENTIABLE if case.arrays.get(name) is not None]
    expected = [case.output, *(x for name in given for x in calls.as_list(case.gradients[name]))]
    for got, wanted in zip(results, expected, strict=True):
        # CUDA keeps a convolution's columns in the features' type.
        assert_close(got, wanted, cuda and case.op == "deform_conv2d" and dtype)
    return results


def assert_same_bits(first, second):
    for a, b in zip(first, second, strict=True):
        assert a.stored.tobytes() == b.stored.tobytes(), f"the bits of {a.name} differ"


def noisy_grad(case):
    """Values with all their bits, so that a change in the order of a sum shows."""
    return np.random.default_rng(0).standard_normal(case.output.shape)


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
