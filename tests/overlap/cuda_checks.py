"""Calls that span several of the CUDA kernels' blocks. check_cuda.py runs these on a card too."""

import functools

from tests.support import cases
from tests.support.standalone.checks import against_reference


def listed(run):
    for op, name in (
        ("rotated_iou", "large1"),
        *((x, "large0") for x in ("rotated_nms", "nms", "select_detections")),
    ):
        for dtype in "float32", "float64":
            check = functools.partial(against_reference, run, cases.get(op, name), dtype)
            yield f"{op} {dtype}, with many boxes", check
