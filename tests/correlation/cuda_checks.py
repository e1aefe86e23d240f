"""Unusual windows and maps in the CUDA kernels. check_cuda.py runs these on a card too."""

import functools

from tests.correlation.cases import UNUSUAL, drawn
from tests.support.standalone.checks import against_reference


def listed(run):
    deep = {"channels shared among a warp's lanes": drawn((1, 2, 5, 1032), 1)}
    for title, case in (UNUSUAL | deep).items():
        check = functools.partial(against_reference, run, case, "float32")
        yield f"correlation, with {title}", check
