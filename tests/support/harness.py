"""Runs a case through tf_roiops and compares the result with the reference."""

import functools

import numpy as np

import tf_roiops
from tests.support.framework import (
    allowing,
    as_numpy,
    constant,
    flatten,
    is_on_gpu,
    map_structure,
    moveaxis,
    take,
    tf,
    to_numpy,
    with_gradients,
)

FLOAT_TYPES = ("float32", "float64", "float16", "bfloat16")
MISTAKE = (ValueError, TypeError)

_ROUNDING = {"float16": 2.0**-11, "bfloat16": 2.0**-8}


def each(function, arrays):
    """Applies `function` to an array, or to each map of a pyramid."""
    return [function(x) for x in arrays] if isinstance(arrays, list) else function(arrays)


def function_of(case, **options):
    """Returns the case's op as a function of its arrays alone."""
    fixed = {name: None for name, array in case.arrays.items() if array is None}
    op = functools.partial(getattr(tf_roiops, case.op), **fixed | case.options | options)
    return lambda *first, **arrays: case.as_tensor(op(*first, **arrays))


def tensors_of(case, dtype="float32"):
    typed = {*case.values, *case.differentiable}
    if dtype in ("uint8", "bool"):
        typed = {case.map_name}
    if dtype in _ROUNDING:
        typed -= set(case.never_rounded)

    def convert(name, array):
        return constant(array.astype(as_numpy(dtype)) if name in typed else array)

    return {
        name: each(functools.partial(convert, name), arrays)
        for name, arrays in case.arrays.items()
        if arrays is not None
    }


def run(function, tensors, wrt, grad_output=None):
    """Returns the output and the gradients by name; `grad_output` defaults to ones."""
    sources = {name: x for name, x in tensors.items() if name in wrt}
    if not sources:
        return to_numpy(function(**tensors)), {}

    def upstream(output):
        return constant(np.asarray(grad_output).astype(as_numpy(output.dtype)))

    output, gradients = with_gradients(
        lambda own: function(**tensors | own), sources, None if grad_output is None else upstream
    )
    for x, grad in zip(flatten(sources), flatten(gradients), strict=True):
        assert (grad.dtype, tuple(grad.shape)) == (x.dtype, tuple(x.shape))
    return to_numpy((output, gradients))


def assert_close(got, expected, what="", *, rounded_inside=False):
    """Allows the error of float32 (or float64) arithmetic, then one rounding to 16 bits.

    With `rounded_inside`, terms may have been rounded to 16 bits before they were summed.
    """
    got, expected = np.asarray(got), np.asarray(expected, np.float64)
    assert got.shape == expected.shape, what
    rounding = 1.01 * _ROUNDING.get(got.dtype.name, 0)
    share = 1e-10 if got.dtype == np.float64 else 3e-5 + rounding * rounded_inside
    np.testing.assert_allclose(
        got.astype(np.float64),
        expected,
        rtol=rounding,
        atol=share * np.abs(expected).max(initial=1),
        equal_nan=False,
        err_msg=what,
    )


def output_of(case, dtype="float32"):
    return to_numpy(function_of(case)(**tensors_of(case, dtype)))


def run_case(case, dtype="float32", grad_output=None, function=None):
    """As `run`, with every gradient that the op has."""
    return run(
        function or function_of(case), tensors_of(case, dtype), case.differentiable, grad_output
    )


def check(case, dtype="float32", function=None, tensors=None, wrt=None):
    """Asserts that the output and the gradients are the reference's."""
    wrt = case.differentiable if wrt is None else wrt
    with allowing(dtype):
        tensors = tensors or tensors_of(case, dtype)
        output, gradients = run(function or function_of(case), tensors, wrt, case.grad_output)
    assert output.dtype.name == case.output_type(dtype)
    close = functools.partial(assert_close, rounded_inside=case.rounds_terms(dtype, is_on_gpu()))
    close(output, case.output, "output")
    for name, got in gradients.items():
        for grad, expected in zip(*map(flatten, (got, case.gradients[name])), strict=True):
            close(grad, expected, f"gradient of {name}")


def assert_all_zero(case, shape, function=None):
    output, gradients = run_case(case, function=function)
    np.testing.assert_array_equal(output, np.zeros(shape, np.float32), strict=True)
    for gradient in flatten(gradients):
        np.testing.assert_array_equal(gradient, 0)


def trace(function, tensors, shape_of=lambda name, x: x.shape, autograph=False):
    """Returns `function` traced for tensors of the shapes that `shape_of` gives."""

    def spec(name, x):
        if isinstance(x, tf.RaggedTensor):
            return tf.RaggedTensorSpec(shape_of(name, x), x.dtype, x.ragged_rank)
        return tf.TensorSpec(shape_of(name, x), x.dtype)

    specs = {name: map_structure(functools.partial(spec, name), x) for name, x in tensors.items()}

    def call(**inputs):
        return function(**inputs)

    return tf.function(call, autograph=autograph).get_concrete_function(**specs)


def with_unknown_sizes(function):
    """Makes `function` run as a graph that knows only the rank of each input."""
    return lambda **tensors: trace(function, tensors, lambda _, x: [None] * x.shape.rank)(**tensors)


def through_channels_first(case, data_format="channels_first", wrap=lambda function: function):
    """Returns a channels-last function that calls the op on transposed tensors."""
    function = wrap(function_of(case, data_format=data_format))

    def transposing(**tensors):
        for name in case.given(case.with_channels):
            tensors[name] = each(lambda x: moveaxis(x, -1, 1), tensors[name])
        output = moveaxis(function(**tensors), 1, -1)
        order = case.channels_first_order(output.shape[-1])
        return output if order is None else take(output, np.asarray(order), 3)

    return transposing


def dot(a, b):
    return sum(np.vdot(x, y) for x, y in zip(flatten(a), flatten(b), strict=True))


def random_like(arrays, seed):
    rng = np.random.default_rng(seed)
    return each(lambda x: rng.uniform(-1, 1, x.shape), arrays)
