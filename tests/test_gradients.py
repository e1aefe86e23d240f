"""Gradients checked against the op's own output, and gradients of gradients."""

import functools

import cases
import harness
import numpy as np
import pytest
import reference
import tensorflow as tf

pytestmark = pytest.mark.usefixtures("device")

STEP = 1e-6
MAXIMA = ("roi_pool", "roi_align-max")
LINEAR = [variant for variant in harness.VARIANTS if variant not in MAXIMA]
ARGUMENTS = {
    variant: [name for name in harness.small_case(variant).arrays if name in harness.DIFFERENTIABLE]
    for variant in harness.VARIANTS
}
FIRST_ORDERS = [(variant, name) for variant, names in ARGUMENTS.items() for name in names]
SECOND_ORDERS = [
    (variant, first, second)
    for variant, first in FIRST_ORDERS
    for second in [*ARGUMENTS[variant], "grad_output"]
]


def dot(a, b):
    return sum(np.vdot(x, y) for x, y in zip(tf.nest.flatten(a), tf.nest.flatten(b), strict=True))


def random_like(arrays, seed):
    rng = np.random.default_rng(seed)
    return harness.each(lambda x: rng.uniform(-1, 1, x.shape), arrays)


def moved(arrays, direction, step):
    return tf.nest.map_structure(lambda x, d: x + step * d, arrays, direction)


@functools.cache
def smooth_case(variant):
    """Has no tied maximum and no sample on a pixel centre, so that it has a derivative."""
    case = harness.small_case(variant)
    features = case.arrays["features"]
    case = case.replace(features=moved(features, random_like(features, 0), 1e-2))
    if case.op in cases.CONV_OPS:
        case = case.replace(offsets=case.arrays["offsets"] + 1 / 32)
    return case


def run(case, grad_output=None):
    return harness.run(harness.function_of(case), harness.tensors_of(case, "float64"), grad_output)


@pytest.mark.parametrize("seed", range(200, 205))
@pytest.mark.parametrize("op", cases.OPS)
def test_backward_is_the_adjoint_of_forward(op, seed):
    # A maximum is linear once its winner is fixed, so this holds there too.
    case = cases.make(op, seed)
    grad_output = random_like(run(case)[0], seed)
    output, gradients = run(case, grad_output)
    for name in gradients.keys() - {"offsets"}:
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


@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
def test_zero_offsets_get_the_right_hand_derivative(border):
    case = harness.small_case("deform_conv2d")
    zeros = np.zeros(case.arrays["offsets"].shape)
    case = case.replace(offsets=zeros, border=border)
    output, gradients = run(case, case.grad_output)
    # One axis at a time, which makes the difference exact: a sample is linear along each.
    for axis in range(2):
        direction = zeros.copy()
        direction[..., axis::2] = abs(random_like(zeros, axis))[..., axis::2]
        ahead = run(case.replace(offsets=STEP * direction))[0]
        slope = dot(ahead - output, case.grad_output) / STEP
        assert dot(gradients["offsets"], direction) == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize(("variant", "name"), FIRST_ORDERS)
def test_a_gradient_asked_for_alone_is_right_eagerly_and_in_a_graph(variant, name):
    case = harness.small_case(variant)
    harness.check(case, wrt=[name])

    def gradient(**tensors):
        output = harness.function_of(case)(**tensors)
        return tf.gradients(output, tensors[name], tf.constant(case.grad_output))

    tensors = harness.tensors_of(case)
    got = harness.with_unknown_sizes(gradient)(**tensors)
    for grad, expected in zip(got, tf.nest.flatten(case.gradients[name]), strict=True):
        harness.assert_close(grad, expected)


@pytest.mark.parametrize("variant", harness.BOX_VARIANTS)
def test_boxes_get_no_gradient(variant):
    case = harness.small_case(variant)
    tensors = harness.tensors_of(case)
    with tf.GradientTape() as tape:
        tape.watch(tensors["boxes"])
        output = harness.function_of(case)(**tensors)
    assert tape.gradient(output, tensors["boxes"]) is None


@pytest.mark.parametrize(("variant", "first", "second"), SECOND_ORDERS)
def test_a_second_order_gradient_is_right_or_raises(variant, first, second):
    case = smooth_case(variant)
    inputs = case.arrays | {"grad_output": case.grad_output.astype(np.float64)}
    weights, direction = random_like(inputs[first], 1), random_like(inputs[second], 2)

    def weighted_gradient(step):
        arrays = inputs | {second: moved(inputs[second], direction, step)}
        grad_output = arrays.pop("grad_output")
        result = getattr(reference, case.op)(**arrays, **case.options)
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
    case = harness.small_case(variant)
    direction = random_like(case.arrays["features"], 1)

    def derivative(order, features, **others):
        """Differentiates sum(output^3) along `direction`, `order` times."""
        if order == 0:
            return tf.reduce_sum(harness.function_of(case)(features=features, **others) ** 3)
        with tf.GradientTape() as tape:
            tape.watch(features)
            lower = derivative(order - 1, features, **others)
        terms = tf.nest.map_structure(tf.multiply, tape.gradient(lower, features), direction)
        return sum(map(tf.reduce_sum, tf.nest.flatten(terms)))

    third, tensors = functools.partial(derivative, 3), harness.tensors_of(case, "float64")
    got = (harness.trace(third, tensors) if in_graph else third)(**tensors)
    assert float(got) == pytest.approx(6 * (case.replace(features=direction).output ** 3).sum())
