"""Gradients checked against the op's own output, and gradients of gradients."""

import contextlib
import functools

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness
from tests.support.harness import dot, random_like

pytestmark = pytest.mark.usefixtures("device")

STEP = 1e-6
LINEAR = [variant for variant in cases.having("map_name") if not cases.small(variant).selects]
ARGUMENTS = {variant: cases.small(variant).differentiable for variant in cases.VARIANTS}
FIRST_ORDERS = [(variant, name) for variant, names in ARGUMENTS.items() for name in names]
SECOND_ORDERS = [
    (variant, first, second)
    for variant, first in FIRST_ORDERS
    for second in [*ARGUMENTS[variant], "grad_output"]
]


def moved(arrays, direction, step):
    return tf.nest.map_structure(lambda x, d: x + step * d, arrays, direction)


@functools.cache
def smooth_case(variant):
    """Has no tied maximum and no sample on a pixel centre, so that it has a derivative."""
    case = cases.small(variant).off_pixel_centres()
    if not case.map_name:
        return case
    return case.with_maps(moved(case.maps, random_like(case.maps, 0), 1e-2))


def run(case, grad_output=None):
    return harness.run_case(case, "float64", grad_output)


@pytest.mark.parametrize("seed", range(200, 205))
@pytest.mark.parametrize("op", cases.having("linear", cases.OPS))
def test_backward_is_the_adjoint_of_forward(op, seed):
    # A maximum is linear once its winner is fixed, so this holds there too.
    case = cases.make(op, seed)
    grad_output = random_like(run(case)[0], seed)
    output, gradients = run(case, grad_output)
    for name in case.given(case.linear):
        pulled_back = dot(case.arrays[name], gradients[name])
        assert pulled_back == pytest.approx(dot(output, grad_output), rel=1e-9, abs=1e-9), name


@pytest.mark.parametrize(("variant", "name"), FIRST_ORDERS)
def test_gradient_matches_finite_differences(variant, name):
    case = smooth_case(variant)
    gradient = run(case, case.grad_output)[1][name]
    for seed in range(1, 4):
        direction = random_like(case.arrays[name], seed)
        ahead, behind = (
            run(case.replace(**{name: moved(case.arrays[name], direction, step)}))[0]
            for step in (STEP, -STEP)
        )
        slope = dot(ahead - behind, case.grad_output) / (2 * STEP)
        assert dot(gradient, direction) == pytest.approx(slope, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize(("variant", "name"), FIRST_ORDERS)
def test_a_gradient_asked_for_alone_is_right_eagerly_and_in_a_graph(variant, name):
    case = cases.small(variant)
    harness.check(case, wrt=[name])

    def gradient(**tensors):
        output = harness.function_of(case)(**tensors)
        return tf.gradients(output, tensors[name], tf.constant(case.grad_output))

    tensors = harness.tensors_of(case)
    got = harness.with_unknown_sizes(gradient)(**tensors)
    for grad, expected in zip(got, tf.nest.flatten(case.gradients[name]), strict=True):
        harness.assert_close(grad, expected)


@pytest.mark.parametrize("twin", [False, True])
@pytest.mark.parametrize("variant", cases.VARIANTS)
def test_no_other_input_gets_a_gradient(variant, twin):
    case = cases.small(variant)
    tensors = harness.tensors_of(case)
    constants = {name: x for name, x in tensors.items() if name not in case.differentiable}
    floats = [x for x in tf.nest.flatten(constants) if x.dtype.is_floating]
    with tf.GradientTape() as tape, tf_roiops.portable() if twin else contextlib.nullcontext():
        tape.watch(floats)
        output = tf.cast(harness.function_of(case)(**tensors), tf.float32)
    assert tape.gradient(output, floats) == [None] * len(floats)


@pytest.mark.parametrize(("variant", "first", "second"), SECOND_ORDERS)
def test_a_second_order_gradient_is_right_or_raises(variant, first, second):
    case = smooth_case(variant)
    inputs = case.arrays | {"grad_output": case.grad_output.astype(np.float64)}
    weights, direction = random_like(inputs[first], 1), random_like(inputs[second], 2)

    def weighted_gradient(step):
        arrays = inputs | {second: moved(inputs[second], direction, step)}
        grad_output = arrays.pop("grad_output")
        result = getattr(case.reference, case.op)(**arrays, **case.options)
        return dot(result.backward(grad_output)[first], weights)

    tensors, grad_output = harness.tensors_of(case, "float64"), tf.constant(inputs["grad_output"])
    source = grad_output if second == "grad_output" else tensors[second]
    with tf.GradientTape() as outer:
        outer.watch(source)
        with tf.GradientTape() as inner:
            inner.watch(tensors[first])
            output = harness.function_of(case)(**tensors)
        gradient = inner.gradient(output, tensors[first], grad_output)
    got = outer.gradient(
        gradient, source, harness.each(tf.constant, weights), unconnected_gradients="zero"
    )
    expected = (weighted_gradient(STEP) - weighted_gradient(-STEP)) / (2 * STEP)
    assert dot(got, direction) == pytest.approx(expected, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("in_graph", [False, True], ids=["eager", "graph"])
@pytest.mark.parametrize("variant", LINEAR)
def test_a_linear_op_has_a_third_order_gradient(variant, in_graph):
    case = cases.small(variant)
    direction = random_like(case.maps, 1)

    def derivative(order, **tensors):
        """Differentiates sum(output^3) along `direction`, `order` times."""
        if order == 0:
            return tf.reduce_sum(harness.function_of(case)(**tensors) ** 3)
        with tf.GradientTape() as tape:
            tape.watch(maps := tensors[case.map_name])
            lower = derivative(order - 1, **tensors)
        terms = tf.nest.map_structure(tf.multiply, tape.gradient(lower, maps), direction)
        return sum(map(tf.reduce_sum, tf.nest.flatten(terms)))

    third, tensors = functools.partial(derivative, 3), harness.tensors_of(case, "float64")
    got = (harness.trace(third, tensors) if in_graph else third)(**tensors)
    assert float(got) == pytest.approx(6 * (case.with_maps(direction).output ** 3).sum())
