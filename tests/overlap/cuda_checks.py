"""Calls that span several of the CUDA kernels' blocks. check_cuda.py runs these on a card too."""

import functools

import numpy as np

from tests.support import cases
from tests.support.standalone.checks import against_reference


def _crowd(scores):
    """More candidates than a list holds, of which the worst is the only one that lies apart."""
    boxes = np.float32(np.arange(scores.size)[:, None] % 7 * [9, 0, 9, 0] + [0, 0, 8, 8])
    boxes[-1] += 100
    arrays = {"boxes": boxes, "scores": scores, "classes": None, "score_threshold": None}
    return cases.of("nms", arrays, {"max_output_size": 9})


def listed(run):
    for op, name in (
        ("rotated_iou", "large1"),
        *((x, "large0") for x in ("rotated_nms", "nms", "select_detections")),
    ):
        for dtype in "float32", "float64":
            check = functools.partial(against_reference, run, cases.get(op, name), dtype)
            yield f"{op} {dtype}, with many boxes", check
    for title, scores in (
        ("equal", np.ones(9000, "f")),
        ("falling", np.linspace(9, -9, 9000, dtype="f")),
    ):
        yield (
            f"nms, with many {title} scores",
            functools.partial(against_reference, run, _crowd(scores), "float32"),
        )
