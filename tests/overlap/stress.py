"""Cases for the tests of a process's memory."""

import numpy as np
import tensorflow as tf

from tests.support import cases


def impossible():
    """Yields cases whose output cannot exist, each with its error."""
    boxes = np.ones((2**19 + 1, 5))
    arrays = {"boxes1": boxes, "boxes2": boxes}
    yield cases.of("rotated_iou", arrays, {}), tf.errors.ResourceExhaustedError


def any_shape(rng, may_be_refused):
    first, second = (rng.uniform(1, 30, (count, 5)) for count in rng.integers(1, 200, 2))
    if rng.integers(2):
        return cases.of("rotated_iou", {"boxes1": first, "boxes2": second}, {})
    return cases.of("rotated_nms", {"boxes": first, "scores": first[:, 0]}, {"max_output_size": 50})
