"""Cases for the tests of a process's memory."""

import numpy as np
import tensorflow as tf

from tests.support import cases


def _of(shape, **options):
    return cases.of(
        "correlation", {"features1": np.ones(shape), "features2": np.ones(shape)}, options
    )


def impossible():
    """Yields cases whose output cannot exist, each with its error."""
    yield _of((1, 300, 300, 1), radius=1024), tf.errors.ResourceExhaustedError


def any_shape(rng, may_be_refused):
    *pixels, depth = rng.integers(1, (3, 24, 24, 20))
    return _of((*pixels, 2 * depth), radius=(1, 2), groups=2)
