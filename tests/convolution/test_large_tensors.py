"""Tensors of more than 2^31 elements, where a 32-bit index would wrap. Needs about 10 GB."""

import functools

import pytest
import tensorflow as tf

import tf_roiops
from tests.convolution.cases import CONV_OPS
from tests.support import large

pytestmark = large.MARKS


def convolve(op, features):
    offsets = tf.fill([len(features), 2, 2, 2], 0.25)
    if op == "deform_im2col":
        return tf_roiops.deform_im2col(features, offsets, 1, strides=200)[-1]
    filters = tf.ones([1, 1, large.DEPTH, 2], features.dtype)
    return tf_roiops.deform_conv2d(features, offsets, filters, strides=200)[-1]


@pytest.mark.parametrize("op", CONV_OPS)
def test_the_last_image_of_a_huge_batch_is_read_and_gets_its_gradient(op):
    large.check_the_last_image(functools.partial(convolve, op))
