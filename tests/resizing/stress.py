"""Cases for the tests of a process's memory."""

import numpy as np
import tensorflow as tf

from tests.support import cases


def _of(shape, size):
    return cases.of("interpolate", {"features": np.ones(shape)}, {"size": size})


def impossible():
    """Yields cases whose output cannot exist, each with its error."""
    yield _of((1, 2, 2, 1), (2**20, 2**20)), tf.errors.ResourceExhaustedError


def any_shape(rng, may_be_refused):
    return _of(rng.integers(1, (3, 24, 24, 20)), tuple(rng.integers(1, 40, 2).tolist()))
