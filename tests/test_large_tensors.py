"""Tensors of more than 2^31 elements, where a 32-bit index would wrap. Needs about 10 GB."""

import os

import cases
import harness
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops

MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("cpu"),
    pytest.mark.skipif(MEMORY < 12 * 2**30, reason="needs 12 GB of memory"),
]

SIZE, DEPTH = 256, 64
BATCH = 2**31 // (SIZE * SIZE * DEPTH) + 1  # so that the last image starts at element 2^31


def last_of_many(x):
    """Puts an image at the end of a batch of zeros."""
    return tf.pad(x, [[BATCH - 1, 0], [0, 0], [0, 0], [0, 0]])


def pool(op, features, image):
    box = [image, 200.3, 190.6, 240.1, 250.2]
    if op == "multilevel_roi_align":
        return tf_roiops.multilevel_roi_align([features], [box], 2, spatial_scales=[1.0])
    if op == "roi_align_rotated":
        return tf_roiops.roi_align_rotated(features, [[*box[:3], 30, 20, 0.4]], 2)
    if op == "deform_ps_roi_pool":
        return tf_roiops.deform_ps_roi_pool(features, [box], tf.ones([1, 2, 2, 2]), 2)
    return getattr(tf_roiops, op)(features, [box], 2)


def convolve(op, features):
    offsets = tf.fill([len(features), 2, 2, 2], 0.25)
    if op == "deform_im2col":
        return tf_roiops.deform_im2col(features, offsets, 1, strides=200)[-1]
    filters = tf.ones([1, 1, DEPTH, 2], features.dtype)
    return tf_roiops.deform_conv2d(features, offsets, filters, strides=200)[-1]


@pytest.mark.parametrize("op", cases.OPS)
def test_the_last_image_of_a_huge_batch_is_read_and_gets_its_gradient(op):
    def result_for(features):
        with tf.GradientTape() as tape:
            tape.watch(features)
            is_conv = op in cases.CONV_OPS
            output = convolve(op, features) if is_conv else pool(op, features, len(features) - 1)
        gradient = tape.gradient(output, features)
        return output.numpy(), gradient[-1].numpy(), gradient[0].numpy()

    image = tf.cast(cases.values(np.random.default_rng(0), (1, SIZE, SIZE, DEPTH)), tf.float16)
    output, last_gradient, first_gradient = result_for(last_of_many(image))
    expected_output, expected_gradient, _ = result_for(image)
    harness.assert_close(output, expected_output)
    harness.assert_close(last_gradient, expected_gradient)
    assert not first_gradient.any()


@pytest.mark.parametrize("op", ["roi_align", "roi_pool"])
def test_the_last_row_of_a_huge_output_is_written(op):
    features = tf.cast(cases.values(np.random.default_rng(0), (1, 4, 4, 2048)), tf.float16)
    boxes = np.tile(np.float32([-1, 0, 0, 3, 3]), (2**31 // (32 * 32 * 2048) + 1, 1))
    boxes[-1, 0] = 0
    function = getattr(tf_roiops, op)
    output = function(features, boxes, 32)
    np.testing.assert_array_equal(output[-1], function(features, boxes[-1:], 32)[0])
    assert not output[0].numpy().any()
