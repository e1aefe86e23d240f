"""Cases for the tests of a process's memory."""

import numpy as np
import tensorflow as tf

from tests.support import cases


def impossible():
    """Yields cases whose output cannot exist, each with its error."""
    arrays = {"anchors": np.ones((2**19, 4)), "targets": np.ones((2**20, 0, 4))}
    arrays["boxes_per_image"] = None
    yield cases.of("match_boxes", arrays, {}), tf.errors.ResourceExhaustedError


def any_shape(rng, may_be_refused):
    costs = rng.random(rng.integers(1, 60, 3))
    costs.flat[-1] = np.nan if may_be_refused else 0
    arrays = {"costs": costs, "row_counts": None, "column_counts": None}
    return cases.of("linear_assignment", arrays, {})
