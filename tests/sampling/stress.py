"""Cases for the tests of a process's memory."""

import numpy as np
import tensorflow as tf

from tests.support import cases


def impossible():
    """Yields cases whose output cannot exist, each with its error."""
    arrays = {"features": np.ones((1, 1, 1, 2**20)), "grid": np.zeros((1, 513, 513, 2))}
    yield cases.of("grid_sample", arrays, {}), tf.errors.ResourceExhaustedError


def any_shape(rng, may_be_refused):
    *sites, depth = rng.integers(1, (3, 24, 24, 20))
    arrays = {"features": np.ones((*sites, 2 * depth)), "offsets": rng.normal(size=(*sites, 16))}
    if rng.integers(2):
        arrays["weights"] = np.ones((*sites, 8))
        return cases.of("deform_aggregate", arrays, {"kernel_size": 2})
    grid = arrays.pop("offsets")[..., :2]
    return cases.of("grid_sample", arrays | {"grid": grid}, {})
