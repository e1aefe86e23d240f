"""Unusual sizes in the CUDA kernels. check_cuda.py runs these on a card too."""

import functools

from tests.resizing.cases import UNUSUAL
from tests.support.standalone.checks import against_reference


def listed(run):
    for title, case in UNUSUAL.items():
        check = functools.partial(against_reference, run, case, "float32")
        yield f"interpolate, with {title}", check
