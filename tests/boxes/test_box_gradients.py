"""`box_gradients=True`, against differences of the float64 reference."""

import contextlib
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.boxes.cases import LEARN_BOXES
from tests.support import cases, derivatives, harness
from tests.support.framework import compiled
from tests.support.standalone import calls, checks
from tests.support.vectorizing import without_a_loop
from tests.support.xla import needs_xla

STEP = 1e-7
VARIANTS = (*LEARN_BOXES, "roi_align-max")


@functools.cache
def learning(variant, name="small0"):
    """Returns a case, and its boxes' gradient. An empty box has no derivative, so is left out."""
    case = cases.get(variant, name)
    boxes = case.arrays["boxes"]
    sizes = boxes[:, 3:5] - (0 if "rotated" in variant else boxes[:, 1:3])
    kept = {x: case.arrays[x][sizes.all(1)] for x in case.given(case.per_row)}
    case = case.replace(**kept)
    expected = np.zeros(kept["boxes"].shape)
    for column in range(1, expected.shape[1]):
        move = STEP * (np.arange(expected.shape[1]) == column)
        ahead, behind = (case.replace(boxes=kept["boxes"] + x).output for x in (move, -move))
        expected[:, column] = ((ahead - behind) * case.grad_output).sum((1, 2, 3)) / (2 * STEP)
    learned = case.replace(box_gradients=True)
    learned.result, learned.grad_output = case.result, case.grad_output
    return learned, expected


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, atol=2e-4 * np.abs(expected).max(initial=1))


def gradient_of(case, dtype="float32", function=None):
    function, tensors = function or harness.function_of(case), harness.tensors_of(case, dtype)
    _, found = harness.run(function, tensors, ["features", "boxes"], case.grad_output)
    for got, wanted in zip(
        *map(calls.as_list, (found["features"], case.gradients["features"])), strict=True
    ):
        harness.assert_close(got, wanted)
    return found["boxes"]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_gradient_is_the_derivative(variant, seed, device):
    case, expected = learning(variant, f"small{seed}")
    assert_close(gradient_of(case, harness.FLOAT_TYPES[seed % 4]), expected)


@pytest.mark.parametrize("name", ["small1", "small2"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_in_a_twin(variant, name, portable):
    case, expected = learning(variant, name)
    assert_close(gradient_of(case), expected)


@needs_xla
@pytest.mark.parametrize("variant", VARIANTS)
def test_under_xla(variant, device):
    case, expected = learning(variant)
    function = harness.function_of(case)
    assert_close(gradient_of(case, function=compiled(lambda **x: function(**x))), expected)


def check_back_end(run, variant, name):
    case, expected = learning(variant, name)
    (got,) = run(calls.forward(case).gradient(case.grad_output, ["boxes"]))
    assert_close(got.values, expected)


@pytest.mark.extended
@pytest.mark.parametrize("name", ["small0", "small1", "small4"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_both_back_ends_under_sanitizers(runner, variant, name):
    check_back_end(runner.cpu, variant, name)
    check_back_end(functools.partial(runner.cuda, mode="default", order="shuffled"), variant, name)


@pytest.mark.extended
def test_the_threads_do_not_change_a_bit(runner):
    case = cases.get("roi_align", "large0").replace(box_gradients=True)
    call = calls.forward(case).gradient(np.ones_like(harness.output_of(case)), ["boxes"])
    checks.assert_same_bits(runner.cpu(call, threads=1), runner.cpu(call, threads=4))


@pytest.mark.parametrize("twin", [False, True])
@pytest.mark.parametrize("layout", ["batched", "list", "ragged"])
def test_through_a_format_a_layout_and_a_layer(layout, twin, cpu):
    """On a ramp along x, a box's mean is its centre, which is `rel_center_xywh`'s first column."""
    ramp = tf.tile(tf.range(10.0)[None, None, :, None], [2, 8, 1, 1])
    boxes = tf.constant([[[0.5, 0.5, 0.2, 0.3]], [[0.4, 0.6, 0.3, 0.2]]])
    layer = tf_roiops.layers.RoIAlign(1, box_format="rel_center_xywh", box_gradients=True)
    layer = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    arrange = {"batched": tf.identity, "list": tf.unstack, "ragged": tf.RaggedTensor.from_tensor}
    with tf.GradientTape() as tape, tf_roiops.portable() if twin else contextlib.nullcontext():
        tape.watch(boxes)
        total = tf.reduce_sum(layer(ramp, arrange[layout](boxes), image_size=(8, 10)))
    np.testing.assert_allclose(tape.gradient(total, boxes)[:, 0], [[10, 0, 0, 0]] * 2, atol=1e-5)


@pytest.mark.covers
@pytest.mark.parametrize("name", ["small0", "small1"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_it_can_be_differentiated_again(variant, name, cpu):
    case, _ = learning(variant, name)
    tensors = harness.tensors_of(case, "float64")
    boxes = np.float64(case.arrays["boxes"])
    direction = harness.random_like(boxes, 0) * (np.arange(boxes.shape[1]) > 0)

    def gradient(step):
        there, function = (
            tensors | {"boxes": tf.constant(boxes + step * direction)},
            harness.function_of(case),
        )
        return harness.run(function, there, ["boxes"], function(**there))[1]["boxes"]

    got = derivatives.in_reverse(
        case, {"boxes": direction}, **tensors | {"boxes": tf.constant(boxes)}
    )
    assert_close(got["boxes"], (gradient(STEP) - gradient(-STEP)) / (2 * STEP))


def test_a_jacobian_needs_no_loop(cpu):
    case, expected = learning("roi_align_rotated")

    def jacobian(tensors):
        with tf.GradientTape() as tape:
            tape.watch(tensors["boxes"])
            pair = tf.reduce_sum(harness.function_of(case)(**tensors) * case.grad_output) * [1.0, 2]
        return tape.jacobian(pair, tensors["boxes"])

    assert_close(without_a_loop(jacobian, harness.tensors_of(case)), [expected, 2 * expected])


@pytest.mark.parametrize(("masked", "corner"), [(1, 0), (3, 0.5)])
def test_a_masked_pixel_that_loses_a_maximum_changes_nothing(masked, corner, device):
    ramp = np.arange(64, dtype="float32").reshape(1, 8, 8, 1)
    ramp[0, masked, masked] = -np.inf
    boxes = tf.constant([[0, 0, 8.0, 8]]) + corner
    with tf.GradientTape() as tape:
        tape.watch(boxes)
        top = tf_roiops.roi_align(ramp, boxes, 1, sampling_ratio=2, mode="max", box_gradients=True)
    # The winner is three quarters of the way along each side, and the slopes are 1 and 8.
    np.testing.assert_allclose(tape.gradient(top, boxes), [[0.25, 2, 0.75, 6]])
