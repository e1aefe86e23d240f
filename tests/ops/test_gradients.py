"""Gradients checked against the op's own output, and gradients of gradients."""

import contextlib
import functools
import itertools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import forwardprop

import tf_roiops
from tests.support import cases, derivatives, harness
from tests.support.harness import dot, random_like
from tests.support.marks import slow_unless

pytestmark = pytest.mark.usefixtures("device")

STEP = 1e-6
MODES = derivatives.MODES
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


FLOATS_WITHOUT_GRADIENTS = [
    (variant, name)
    for variant in cases.VARIANTS
    for name, x in cases.small(variant).arrays.items()
    if x is not None and name not in ARGUMENTS[variant] and x.dtype.kind == "f"
]


@pytest.mark.parametrize("twin", [False, True])
@pytest.mark.parametrize(("variant", "name"), FLOATS_WITHOUT_GRADIENTS)
def test_no_other_input_gets_a_gradient(variant, name, twin):
    case = cases.small(variant)
    tensors = harness.tensors_of(case)
    with tf.GradientTape() as tape, tf_roiops.portable() if twin else contextlib.nullcontext():
        tape.watch(tensors[name])
        output = tf.cast(harness.function_of(case)(**tensors), tf.float32)
    assert tape.gradient(output, tensors[name]) is None


@pytest.mark.parametrize(("variant", "first", "second"), SECOND_ORDERS)
def test_a_second_order_gradient_is_right(variant, first, second):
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


@pytest.mark.covers
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("variant", cases.having("map_name"))
def test_a_map_has_a_third_order_gradient(variant, mode):
    case = smooth_case(variant)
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

    got = MODES[mode](functools.partial(derivative, 3))(**harness.tensors_of(case, "float64"))
    # Exact, as the output is linear in the map for as long as no maximum moves.
    slope = (case.with_maps(moved(case.maps, direction, STEP)).output - case.output) / STEP
    assert float(got) == pytest.approx(6 * (slope**3).sum(), rel=1e-6)


@functools.cache
def hessian_along(variant):
    """Returns a case, a direction, and how the gradients of sum(output^2) / 2 change along it."""
    case = smooth_case(variant)
    direction = {name: random_like(case.arrays[name], 3) for name in case.differentiable}

    def gradients(step):
        there = case.replace(**{k: moved(case.arrays[k], x, step) for k, x in direction.items()})
        return there.result.backward(there.output)

    ahead, behind = gradients(STEP), gradients(-STEP)
    return (
        case,
        direction,
        {
            k: tf.nest.map_structure(lambda a, b: (a - b) / (2 * STEP), ahead[k], behind[k])
            for k in direction
        },
    )


def _runs_in_ci(variant, outer, mode):
    """Forward mode and graphs trace the twin of an op with positions, which takes seconds."""
    eager_tapes = (outer, mode) == (derivatives.in_reverse, "eager")
    if variant == "grid_sample":
        return eager_tapes or (outer, mode) == (derivatives.forward, "xla")
    return eager_tapes or variant in ("roi_align", "roi_align-max")


@pytest.mark.parametrize(
    ("variant", "outer", "mode"),
    slow_unless(
        itertools.product(
            cases.having("differentiable"), [derivatives.in_reverse, derivatives.forward], MODES
        ),
        _runs_in_ci,
    ),
)
def test_a_hessian_times_a_vector_is_right_in_every_mode(variant, outer, mode):
    # Forward mode keeps its traces, and one made outside XLA would hide a failure under it.
    forwardprop._jvp_function_cache.clear()
    case, direction, expected = hessian_along(variant)
    product = MODES[mode](functools.partial(outer, case, direction))
    got = product(**harness.tensors_of(case, "float64"))
    for a, b in zip(tf.nest.flatten(got), tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-6 * np.abs(b).max(initial=1))


@pytest.fixture
def checking_numerics():
    tf.debugging.enable_check_numerics()
    yield
    tf.debugging.disable_check_numerics()


@pytest.mark.parametrize(
    ("variant", "twin"),
    slow_unless(
        itertools.product(cases.VARIANTS, [False, True]),
        lambda variant, twin: variant in (["roi_align"] if twin else cases.OPS[::4]),
    ),
)
def test_healthy_data_makes_no_nan_or_infinity_on_the_way(variant, twin, checking_numerics):
    case = cases.small(variant).quick_to_trace()
    ones = {name: harness.each(np.ones_like, case.arrays[name]) for name in case.differentiable}
    with tf_roiops.portable() if twin else contextlib.nullcontext():
        results = derivatives.in_reverse(case, ones, **harness.tensors_of(case)) if ones else []
        graph = harness.trace(harness.function_of(case), harness.tensors_of(case))
    results = [results, graph(**harness.tensors_of(case))]
    assert all(np.isfinite(x).all() for x in tf.nest.flatten(results))


@pytest.mark.parametrize(
    "variant", slow_unless(cases.having("differentiable"), lambda x: x in cases.OPS[::2])
)
def test_a_portable_graph_known_to_be_empty_has_zero_gradients(variant):
    case = cases.small(variant)
    tensors = harness.tensors_of(case)
    tensors |= {name: tensors[name][:0] for name in case.given(case.per_row)}

    def gradients(**given):
        sources = [given[name] for name in case.differentiable]
        with tf.GradientTape() as tape, tf_roiops.portable():
            tape.watch(sources)
            output = harness.function_of(case)(**given)
        return tape.gradient(output, sources)

    for gradient in tf.nest.flatten(MODES["graph"](gradients)(**tensors)):
        np.testing.assert_array_equal(gradient, 0)
