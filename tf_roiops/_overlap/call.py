"""What the overlap functions share: the counts of two sets, and a rule for vectorising."""

from typing import Any

import tensorflow as tf

from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.vectorizing import CannotFold, Loop


def fold(loop: Loop) -> Any:
    """The iterations of a loop are one more leading axis."""
    if loop.varies("score_threshold"):
        raise CannotFold("score_threshold differs between iterations")
    return loop.run(
        {x: loop.shared(x) if x == "score_threshold" else loop.stacked(x) for x in loop.items}
    )


def counts_of_both(counts: TensorLike | None, boxes2: tf.Tensor) -> tuple[Any, Any]:
    """Takes the counts of `boxes2`, or a pair for both sets."""
    if isinstance(counts, list | tuple) and len(counts) == 2:
        # Two plain numbers are the counts of two images, unless there is no batch.
        are_numbers = all(isinstance(x, int) or getattr(x, "shape", None) == () for x in counts)
        if not are_numbers or boxes2.shape.rank == 2:
            return counts[0], counts[1]
    return None, counts
