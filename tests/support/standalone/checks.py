"""Checks of a back end, given as `run(call)`, which returns a list of `calls.Tensor`."""

import numpy as np

from tests.support.family import values
from tests.support.standalone import calls

_ROUNDING = {"float16": 2.0**-11, "bfloat16": 2.0**-8}


def results_of(run, case, dtype, grad=None):
    """Returns the output and then every gradient."""
    call = calls.forward(case, dtype)
    if not case.differentiable:
        return run(call)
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


def against_reference(run, case, dtype, cuda=False, tangent=True):
    results = results_of(run, case, dtype)
    given = case.differentiable
    expected = [case.output, *(x for name in given for x in calls.as_list(case.gradients[name]))]
    for got, wanted in zip(results, expected, strict=True):
        assert_close(got, wanted, case.rounds_terms(dtype, cuda) and dtype)
    if case.selects and tangent:
        check_tangent(run, case, dtype)
    return results


def check_tangent(run, case, dtype):
    """It is the gradient's adjoint, which `grad_output` tells wherever no two maxima nearly tie."""
    direction = values(np.random.default_rng(1), case.maps.shape)
    (tangent,) = run(calls.forward(case, dtype).tangent(direction))
    terms = tangent.values.astype(np.float64) * case.grad_output
    tolerance = (1e-6 + _ROUNDING.get(dtype, 0)) * np.linalg.norm(terms) * 20
    assert abs(terms.sum() - np.vdot(direction, case.gradients[case.map_name])) <= tolerance
    (same,) = run(calls.forward(case, dtype).tangent(case.maps))
    assert_close(same, case.output)


def assert_same_bits(first, second):
    for a, b in zip(first, second, strict=True):
        assert a.stored.tobytes() == b.stored.tobytes(), f"the bits of {a.name} differ"


def noisy_grad(case):
    """Values with all their bits, so that a change in the order of a sum shows."""
    return np.random.default_rng(0).standard_normal(case.output.shape)
