"""Offsets that all meet, in the CUDA kernels. check_cuda.py runs these on a card too."""

import functools

import numpy as np

from tests.support import cases
from tests.support.family import values
from tests.support.standalone.checks import against_reference


def meeting(side, channels=8):
    """Every sample of a square map lies between the same four pixels."""
    offsets = 2.25 - np.stack(np.mgrid[:side, :side], -1)[None].astype(np.float32)
    features = values(np.random.default_rng(0), (1, side, side, channels))
    return cases.of("deform_im2col", {"features": features, "offsets": offsets}, {"kernel_size": 1})


def listed(run):
    for dtype in "float16", "float32":
        check = functools.partial(against_reference, run, meeting(37), dtype)
        yield f"deform_im2col {dtype}, with offsets that meet", check
