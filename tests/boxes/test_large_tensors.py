"""Tensors of more than 2^31 elements, where a 32-bit index would wrap. Needs about 10 GB."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.boxes.cases import BOX_OPS
from tests.support import large
from tests.support.family import values

pytestmark = large.MARKS


def pool(op, features, image):
    box = [image, 200.3, 190.6, 240.1, 250.2]
    if op.endswith("rotated"):
        box = [*box[:3], 30, 20, 0.4]
    if op.startswith("multilevel"):
        return getattr(tf_roiops, op)([features], [box], 2, spatial_scales=[1.0])
    if op == "deform_ps_roi_pool":
        return tf_roiops.deform_ps_roi_pool(features, [box], tf.ones([1, 2, 2, 2]), 2)
    return getattr(tf_roiops, op)(features, [box], 2)


@pytest.mark.parametrize("op", BOX_OPS)
def test_the_last_image_of_a_huge_batch_is_read_and_gets_its_gradient(op):
    large.check_the_last_image(lambda features: pool(op, features, len(features) - 1))


@pytest.mark.parametrize("op", ["roi_align", "roi_pool"])
def test_the_last_row_of_a_huge_output_is_written(op):
    features = tf.cast(values(np.random.default_rng(0), (1, 4, 4, 2048)), tf.float16)
    boxes = np.tile(np.float32([-1, 0, 0, 3, 3]), (2**31 // (32 * 32 * 2048) + 1, 1))
    boxes[-1, 0] = 0
    function = getattr(tf_roiops, op)
    output = function(features, boxes, 32)
    np.testing.assert_array_equal(output[-1], function(features, boxes[-1:], 32)[0])
    assert not output[0].numpy().any()
