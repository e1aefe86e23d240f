"""One process uses TensorFlow and JAX. `.ci/run` installs both for this."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops

jax = pytest.importorskip("jax")
MAPS, BOX = np.arange(16, dtype="float32").reshape(1, 4, 4, 1), np.float32([[0, 0, 2, 2]])


def test_each_framework_gets_its_own_arrays_back():
    def pool(maps):
        return tf_roiops.roi_align(maps, BOX, 1)

    results = jax.jit(pool)(MAPS), tf.function(pool)(MAPS), pool(MAPS)
    assert [isinstance(x, jax.Array) for x in results] == [True, False, False]
    np.testing.assert_array_equal(results, [results[0]] * 3)


def test_an_array_of_jax_does_not_cut_a_tensor_off_its_tape():
    boxes = tf.Variable(BOX + 1)
    with tf.GradientTape() as tape:
        overlap = tf_roiops.box_iou(jax.numpy.asarray(BOX), boxes)
    assert np.any(tape.gradient(overlap, boxes))


def test_a_tracer_in_any_argument_chooses_jax():
    def convolve(mask):
        return tf_roiops.deform_conv2d(MAPS, np.zeros((1, 4, 4, 2), "f"), [[[[2.0]]]], mask=mask)

    np.testing.assert_array_equal(jax.jit(convolve)(MAPS), 2 * MAPS**2)


def test_a_tracer_beside_a_tensor_is_named():
    with pytest.raises(TypeError, match="boxes is a JAX tracer"):
        jax.jit(lambda boxes: tf_roiops.roi_align(tf.constant(MAPS), boxes, 1))(BOX)
