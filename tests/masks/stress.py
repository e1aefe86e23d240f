"""Cases for the tests of a process's memory."""

import numpy as np
import tensorflow as tf

from tests.support import cases


def _case(count, image_size, corner=0):
    arrays = {"masks": np.ones((count, 3, 3)), "boxes": np.tile([corner, 0.0, 9, 9], (count, 1))}
    return cases.of("paste_masks", arrays, {"image_size": image_size, "threshold": 0.5})


def impossible():
    """Yields cases whose output cannot exist, each with its error."""
    yield _case(1, (2**21, 2**21)), tf.errors.ResourceExhaustedError


def any_shape(rng, may_be_refused):
    count, *size = rng.integers(1, 40, 3).tolist()
    return _case(count, size, np.nan if may_be_refused else 0)
