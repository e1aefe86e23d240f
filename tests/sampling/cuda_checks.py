"""Points that all meet, in the CUDA kernels. check_cuda.py runs these on a card too."""

import functools

import numpy as np

from tests.support import cases
from tests.support.family import values
from tests.support.standalone.checks import against_reference


def meeting(points):
    features = values(np.random.default_rng(0), (1, 6, 5, 8))
    grid = np.full((1, points, 2), 0.125, np.float32)
    return cases.of("grid_sample", {"features": features, "grid": grid}, {})


def listed(run):
    for dtype in "float16", "float32":
        check = functools.partial(against_reference, run, meeting(1300), dtype)
        yield f"grid_sample {dtype}, with points that meet", check
