"""Reads the counts of two sets of boxes."""

from typing import Any

from tf_roiops._core.shapes import shape_of
from tf_roiops._core.stock import Array, TensorLike


def counts_of_both(counts: TensorLike | None, boxes2: Array) -> tuple[Any, Any]:
    """Takes the counts of `boxes2`, or a pair for both sets."""
    if isinstance(counts, list | tuple) and len(counts) == 2:
        # Two plain numbers are the counts of two images, unless there is no batch.
        are_numbers = all(isinstance(x, int) or getattr(x, "shape", None) == () for x in counts)
        if not are_numbers or shape_of(boxes2).rank == 2:
            return counts[0], counts[1]
    return None, counts
