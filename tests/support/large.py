"""Tensors of more than 2^31 elements, where a 32-bit index would wrap. Needs about 10 GB."""

import os

import numpy as np
import pytest
import tensorflow as tf

from tests.support import harness
from tests.support.family import values

MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")

MARKS = [
    pytest.mark.slow,
    pytest.mark.usefixtures("cpu"),
    pytest.mark.skipif(MEMORY < 12 * 2**30, reason="needs 12 GB of memory"),
]

SIZE, DEPTH = 256, 64
BATCH = 2**31 // (SIZE * SIZE * DEPTH) + 1  # so that the last image starts at element 2^31


def last_of_many(x):
    """Puts an image at the end of a batch of zeros."""
    return tf.pad(x, [[BATCH - 1, 0], [0, 0], [0, 0], [0, 0]])


def check_the_last_image(function):
    """It is read, and gets its gradient, as if it were alone."""

    def result_for(features):
        with tf.GradientTape() as tape:
            tape.watch(features)
            output = function(features)
        gradient = tape.gradient(output, features)
        return output.numpy(), gradient[-1].numpy(), gradient[0].numpy()

    image = tf.cast(values(np.random.default_rng(0), (1, SIZE, SIZE, DEPTH)), tf.float16)
    output, last_gradient, first_gradient = result_for(last_of_many(image))
    expected_output, expected_gradient, _ = result_for(image)
    harness.assert_close(output, expected_output)
    harness.assert_close(last_gradient, expected_gradient)
    assert not first_gradient.any()
