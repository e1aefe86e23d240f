"""Dynamic sizes and bad boxes under jit_compile=True."""

import functools

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support.xla import assert_same, compiled, needs_xla, step_of

pytestmark = needs_xla


def test_a_dynamic_count_of_batched_boxes(device):
    def step(features, boxes, keep):
        chosen = {"features": features, "boxes": tf.boolean_mask(boxes, keep, axis=1)}
        return step_of(functools.partial(tf_roiops.roi_align, output_size=2), ["features"])(chosen)

    rng = np.random.default_rng(0)
    corners = np.sort(rng.uniform(0, 9, (2, 5, 2, 2)), axis=2).reshape(2, 5, 4)
    inputs = tf.constant(rng.normal(size=(2, 9, 9, 3))), tf.constant(corners)
    keep = tf.constant([True, False, False, True, True])
    assert_same(compiled(step)(*inputs, keep), step(*inputs, keep))


def test_a_dynamic_map_size_is_refused(cpu):
    def pool(features, keep):
        return tf_roiops.roi_align(tf.boolean_mask(features, keep, axis=1), [[0, 0, 2, 2]], 2)

    with pytest.raises(tf.errors.InvalidArgumentError, match="axis 1 of features"):
        compiled(pool)(tf.ones([1, 3, 3, 1]), tf.constant([True, False, True]))


@pytest.mark.parametrize("only_gradient", [False, True])
def test_a_bad_box_is_named(only_gradient, cpu):
    def run(features, boxes):
        with tf.GradientTape() as tape:
            tape.watch(features)
            pooled = tf_roiops.roi_align(features, boxes, 2)
        return tape.gradient(pooled, features) if only_gradient else pooled

    boxes = tf.constant([[0, 0, 0, 2, 2], [7, 0, 0, 2, 2.0]])
    with pytest.raises(tf.errors.OpError, match="box 1 has image index 7"):
        compiled(run)(tf.ones([1, 4, 4, 1]), boxes).numpy()
