"""What the overlap functions share: one precision for all inputs, and a rule for vectorising."""

from typing import Any

import tensorflow as tf

from tf_roiops._core import padding, rounding, tensors
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.vectorizing import CannotFold, Loop


def fold(loop: Loop) -> Any:
    """The iterations of a loop are one more leading axis."""
    if loop.varies("score_threshold"):
        raise CannotFold("score_threshold differs between iterations")
    return loop.run(
        {x: loop.shared(x) if x == "score_threshold" else loop.stacked(x) for x in loop.items}
    )


def precision_of(*values: TensorLike) -> tf.DType:
    """Returns the precision for arrays, and for Python's numbers beside them."""
    wide = any(getattr(x, "dtype", None) in ("float64", tf.float64) for x in values)
    return tf.float64 if wide else tf.float32


def in_one_precision(**values: TensorLike) -> dict[str, Any]:
    dtype = precision_of(*values.values())
    given = {name: tensors.real_tensor(name, x, dtype) for name, x in values.items()}
    for name, tensor in given.items():
        if name != "scores":
            rounding.refuse(name, tensor)
    return {name: tensors.cast(x, dtype) for name, x in given.items()}


def without_padding(
    boxes1: tf.Tensor, boxes2: tf.Tensor, counts: TensorLike | None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Takes the counts of `boxes2`, or a pair for both. Padding becomes boxes with no area."""
    first, second = None, counts
    if isinstance(counts, list | tuple) and len(counts) == 2:
        # Two plain numbers are the counts of two images, unless there is no batch.
        are_numbers = all(isinstance(x, int) or getattr(x, "shape", None) == () for x in counts)
        if not are_numbers or boxes2.shape.rank == 2:
            first, second = counts
    return padding.zeroed(boxes1, first, "boxes1"), padding.zeroed(boxes2, second, "boxes2")
