"""Cases for the tests of a process's memory."""

import numpy as np
import tensorflow as tf

from tests.boxes.cases import BOX_OPS
from tests.support import cases


def impossible():
    """Yields cases whose output cannot exist, each with its error."""
    exhausted = tf.errors.ResourceExhaustedError
    for op in BOX_OPS:
        case = cases.small(op)
        # That op's map has a channel for every bin, so it comes below, with many boxes.
        if op != "ps_roi_align":
            options = {"group_size": 1} if "group_size" in case.options else {}
            yield case.replace(**options, output_size=2**15), exhausted
    many = {"features": np.ones((1, 1, 1, 2**20)), "boxes": np.zeros((2**18, 4))}
    yield cases.of("ps_roi_align", many, {"output_size": 1}), exhausted
    yield cases.of("roi_align", many, {"output_size": 2**15}), tf.errors.InvalidArgumentError


def any_shape(rng, may_be_refused):
    op = BOX_OPS[rng.integers(len(BOX_OPS))]
    images, height, width, depth, count = rng.integers(1, (3, 24, 24, 8, 20))
    boxes = rng.uniform(0, 24, (count, 5 + ("rotated" in op)))
    boxes[:, 0] = images if may_be_refused else 0
    arrays = {"features": np.ones((images, height, width, 4 * depth)), "boxes": boxes}
    scales = {"spatial_scales": [1.0]} if "multilevel" in op else {}
    return cases.of(op, arrays, {"output_size": 2} | scales)
