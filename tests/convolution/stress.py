"""Cases for the tests of a process's memory."""

import numpy as np
import tensorflow as tf

from tests.support import cases


def impossible():
    """Yields cases whose output cannot exist, each with its error."""
    exhausted, deep = tf.errors.ResourceExhaustedError, np.ones((1, 1, 1, 2**20))
    arrays = {"features": deep, "offsets": np.zeros((1, 513, 513, 2))}
    yield cases.of("deform_im2col", arrays, {"kernel_size": 1, "padding": 256}), exhausted
    arrays = arrays | {"features": np.ones((1, 1, 1, 1)), "filters": deep}
    yield cases.of("deform_conv2d", arrays, {"padding": 256}), exhausted


def any_shape(rng, may_be_refused):
    *sites, depth, outputs = rng.integers(1, (3, 24, 24, 8, 20))
    arrays = {"features": np.ones((*sites, 4 * depth)), "offsets": rng.normal(size=(*sites, 8))}
    if rng.integers(2):
        return cases.of("deform_im2col", arrays, {"kernel_size": 2})
    return cases.of("deform_conv2d", arrays | {"filters": np.ones((2, 2, 4 * depth, outputs))}, {})
