"""Every op under JAX's transformations, and its derivatives beyond the first."""

import jax
import numpy as np
import pytest
from jax import numpy as jnp

import tf_roiops
from tests.support import cases, harness
from tests.support.xla import assert_same, step_of

LINEAR = [(x, name) for x in cases.VARIANTS for name in cases.small(x).given(cases.small(x).linear)]
POSITIONS = [(x, y) for x in cases.OPS for y in cases.small(x).given(cases.small(x).positions)]


def in_one_input(case, name):
    """Returns the op as a function of one input, that input, and a direction for it."""
    tensors, function = harness.tensors_of(case), harness.function_of(case)
    direction = harness.each(np.float32, harness.random_like(case.arrays[name], seed=1))
    return (lambda x: function(**tensors | {name: x})), tensors[name], direction


@pytest.mark.parametrize("op", cases.OPS)
def test_jit_scan_and_checkpoint_change_nothing(op):
    case = cases.small(op)

    @jax.jit
    def twice(**tensors):
        function = jax.checkpoint(lambda given: harness.function_of(case)(**given))
        stacked = jax.tree.map(lambda x: jnp.stack([x, x]), tensors)
        return jax.lax.scan(lambda _, given: (None, function(given)), None, stacked)[1][1]

    harness.check(case, function=twice)


@pytest.mark.parametrize(("variant", "name"), LINEAR)
def test_forward_mode_and_second_derivatives_in_a_linear_input(variant, name):
    case = cases.small(variant)
    function, x, direction = in_one_input(case, name)

    def gradient(y):
        return jax.grad(lambda z: (function(z) ** 2).sum() / 2)(y)

    @jax.jit
    def derivatives():
        change = jax.jvp(function, [x], [direction])[1]
        forward_over_reverse = jax.jvp(gradient, [x], [direction])[1]
        reverse_over_reverse = jax.vjp(gradient, x)[1](direction)[0]
        return (
            change,
            jax.vjp(function, x)[1](change)[0],
            forward_over_reverse,
            reverse_over_reverse,
        )

    change, expected, *products = derivatives()
    # Forward mode is the adjoint of the reference's gradient.
    np.testing.assert_allclose(
        np.vdot(np.float64(change), case.grad_output),
        harness.dot(direction, case.gradients[name]),
        atol=1e-4 * np.linalg.norm(change),
    )
    assert_same(products, [expected] * 2)


def test_a_gradient_penalty_reaches_the_positions():
    case = cases.small("grid_sample")
    features, grid = harness.tensors_of(case).values()

    def penalty(grid):
        slopes = jax.grad(lambda x: (tf_roiops.grid_sample(x, grid) * case.grad_output).sum())
        return (slopes(features) * features).sum()

    # The op is linear in the features, so that penalty is just the weighted output.
    plain = cases.of("grid_sample", case.arrays, {})
    harness.assert_close(jax.grad(penalty)(grid), plain.gradients["grid"])


def test_jacobians_agree_in_both_modes():
    def resize(x):
        return tf_roiops.interpolate(x, (3, 2), mode="bicubic") ** 2

    x = jnp.arange(6.0).reshape(1, 2, 3, 1)
    harness.assert_close(jax.jacfwd(resize)(x), jax.jacrev(resize)(x))
    harness.assert_close(jax.jacrev(jax.jacfwd(resize))(x), jax.jacfwd(jax.jacfwd(resize))(x))


@pytest.mark.parametrize(("op", "name"), POSITIONS)
def test_other_derivatives_of_positions_are_refused_with_the_way_out(op, name):
    function, x, direction = in_one_input(cases.small(op), name)
    gradient = jax.grad(lambda y: function(y).sum())
    for derivative in (
        lambda: jax.jvp(function, [x], [direction]),
        lambda: jax.vjp(gradient, x)[1](x),
    ):
        with pytest.raises(NotImplementedError, match=f"{op}.*{name}.*stop_gradient.*TensorFlow"):
            jax.jit(derivative).lower()


def test_a_call_that_cannot_be_one_is_a_loop_under_vmap():
    case = cases.small("nms")
    tensors = harness.tensors_of(case)

    def suppress(threshold):
        return tf_roiops.nms(tensors["boxes"], tensors["scores"], 9, score_threshold=threshold)

    thresholds = jnp.quantile(tensors["scores"], jnp.array([0.1, 0.9]))
    got = jax.vmap(suppress)(thresholds)
    np.testing.assert_array_equal(got, [suppress(x) for x in thresholds])
    assert not np.array_equal(*got)


def test_one_call_makes_all_the_gradients():
    case = cases.small("deform_attention")
    step = step_of(harness.function_of(case), case.differentiable)
    assert jax.jit(step).lower(harness.tensors_of(case)).as_text().count("@tf_roiops(") == 2


def test_an_op_is_transposed_in_a_linear_input():
    case = cases.small("grid_sample")
    function, x, _ = in_one_input(case, "features")
    (got,) = jax.linear_transpose(function, x)(jnp.float32(case.grad_output))
    harness.assert_close(got, case.gradients["features"])


def test_the_change_of_a_maximum_is_not_taken_to_be_free_of_the_boxes():
    maps = np.random.default_rng(0).random((1, 6, 6, 1), "float32")

    def change(boxes):
        def pool(x):
            return tf_roiops.roi_align(x, boxes, 2, mode="max", box_gradients=True)

        return jax.jvp(pool, [maps], [maps])[1].sum()

    with pytest.raises(NotImplementedError, match="boxes"):
        jax.grad(change)(jnp.array([[0.3, 0.4, 4.2, 4.6]]))
