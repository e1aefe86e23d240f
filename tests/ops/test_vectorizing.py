"""`tf.vectorized_map`, `tape.jacobian` and `jax.vmap` turn their loop into one call of the op."""

import numpy as np
import pytest

from tests.support import cases, harness
from tests.support.framework import constant, flatten, map_structure, stack, tf, vectorized
from tests.support.vectorizing import without_a_loop
from tests.support.xla import step_of

pytestmark = pytest.mark.usefixtures("device")

INPUTS = [(x, name) for x in cases.VARIANTS for name in [*cases.small(x).differentiable, "all"]]


@pytest.mark.covers("variant", "varied")
@pytest.mark.parametrize(("variant", "varied"), INPUTS)
def test_each_turn_gets_its_own_output_and_gradients(variant, varied):
    case = cases.small(variant)
    tensors = harness.tensors_of(case)
    names = [x for x in tensors if x not in case.one_for_all_rows] if varied == "all" else [varied]

    def turns(name, x):
        """Constants are rolled, which keeps them valid."""
        if name in case.differentiable:
            return stack([x, -x / 2, 2 * x])
        return constant(np.stack([np.roll(x, shift, 0) for shift in range(3)]))

    stacked = {
        name: harness.each(lambda x, name=name: turns(name, x), tensors[name]) for name in names
    }

    def step(turn):
        return step_of(harness.function_of(case), case.differentiable)(tensors | turn)

    got = vectorized(step, stacked)
    for index in range(3):
        alone = step(map_structure(lambda x, index=index: x[index], stacked))
        for a, b in zip(flatten(got), flatten(alone), strict=True):
            harness.assert_close(a[index], b)


@pytest.mark.parametrize("variant", cases.having("differentiable"))
@pytest.mark.tensorflow
def test_jacobian(variant):
    case = cases.small(variant)

    def jacobian(tensors):
        sources = {name: tensors[name] for name in case.differentiable}
        with tf.GradientTape() as tape:
            tape.watch(sources)
            total = tf.reduce_sum(harness.function_of(case)(**tensors) * case.grad_output)
            pair = total * [1.0, -2.0]
        return tape.jacobian(pair, sources)

    map_structure(
        lambda got, expected: harness.assert_close(got, [expected, -2 * expected]),
        without_a_loop(jacobian, harness.tensors_of(case)),
        case.gradients,
    )


@pytest.mark.parametrize("variant", cases.having("selects"))
@pytest.mark.tensorflow
def test_the_jacobian_of_a_gradient_through_a_maximum(variant):
    case = cases.small(variant)

    def jacobian(tensors, grad):
        with tf.GradientTape() as outer:
            outer.watch(grad)
            with tf.GradientTape() as inner:
                inner.watch(maps := tensors[case.map_name])
                output = harness.function_of(case)(**tensors)
            pair = tf.reduce_sum(inner.gradient(output, maps, grad) * maps) * [1.0, -2.0]
        return outer.jacobian(pair, grad)

    got = without_a_loop(jacobian, harness.tensors_of(case), constant(case.grad_output))
    harness.assert_close(got, np.stack([case.output, -2 * case.output]))
