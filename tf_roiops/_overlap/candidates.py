"""Reads the boxes and scores that are to be suppressed, in any layout, as one padded batch."""

import dataclasses
import math
import numbers
from typing import Any

import tensorflow as tf

from tf_roiops._core import padding, tensors
from tf_roiops._core.sizes import sizes
from tf_roiops._core.specs import Inputs
from tf_roiops._core.tensors import TensorLike
from tf_roiops._overlap.twins.suppression import without_nan


@dataclasses.dataclass
class Candidates:
    # For the native op.
    inputs: Inputs
    # The scores in their own type, and with their gradients.
    scores: tf.Tensor
    # `[..., N]`, if the batch is padded.
    is_real: tf.Tensor | None = None

    def without_padding(self, kept: tf.Tensor) -> tf.Tensor:
        """Takes the op's result. Padding that it kept comes last, and becomes -1."""
        if self.is_real is None or self.inputs["score_threshold"]:
            return kept
        counts = tf.reduce_sum(tf.cast(self.is_real, tf.int64), -1, keepdims=True)
        wide = tf.cast(kept, tf.int64)
        if kept.shape.rank > self.is_real.shape.rank:  # Each row has a box and a class.
            is_real = wide[..., :1] < tf.expand_dims(counts, -1)
        else:
            is_real = wide < counts
        return tf.cast((wide + 1) * tf.cast(is_real, tf.int64) - 1, tf.int32)


def read(
    boxes: TensorLike,
    scores: TensorLike,
    threshold: TensorLike | None,
    counts: TensorLike | None,
    *,
    classes: TensorLike | None = None,
    class_axes: int = 0,
) -> Candidates:
    """`class_axes` is 1 if the scores have a last axis for the classes."""
    if isinstance(boxes, tf.RaggedTensor) or _has_ragged_arrays(boxes):
        padding.refuse_counts_beside_ragged(counts, names="boxes_per_image")
        counts, boxes, scores, classes = _padded(boxes, scores=scores, classes=classes)
    given_scores = tensors.real_tensor("scores", scores, tensors.precision_of(boxes))
    inputs: dict[str, Any] = tensors.in_one_precision(
        boxes=boxes, scores=given_scores, may_be_rounded=["scores"]
    )
    dtype = inputs["scores"].dtype
    inputs["score_threshold"] = [
        tensors.cast(x, dtype) for x in _threshold(threshold, given_scores)
    ]
    if not class_axes:
        inputs["classes"] = tensors.indices("classes", classes)
    if counts is None:
        return Candidates(inputs, given_scores)
    is_real = padding.real_rows(counts, inputs["scores"], class_axes, "scores")
    # Padding gets a score that does not pass, or else one that ranks after every real box. A NaN
    # would do, but it would also trip `enable_check_numerics` and a quantiser.
    fixed = tf.stop_gradient(inputs["scores"])
    (filler,) = inputs["score_threshold"] or [
        tf.reduce_min(tf.pad(tf.reshape(without_nan(fixed), [-1]), [[0, 1]]))
    ]
    inputs["scores"] = padding.filled(fixed, is_real, filler)
    return Candidates(inputs, given_scores, is_real)


def _has_ragged_arrays(boxes: TensorLike) -> bool:
    """A list of arrays that are known to be equally long is an ordinary batch."""
    if not padding.is_list_of_arrays(boxes, 2):
        return False
    shapes = [tf.TensorShape(x.shape if hasattr(x, "shape") else None) for x in boxes]
    return not all(x.is_fully_defined() and x == shapes[0] for x in shapes)


def _padded(boxes: TensorLike, **others: TensorLike | None) -> list[Any]:
    """Returns the counts, and then each argument with as many rows for every image."""
    rows, counts = _rows_and_counts("boxes", boxes)
    # XLA needs a bound on this size, and finds it in the minimum.
    longest = tf.minimum(tf.reduce_max(tf.pad(counts, [[0, 1]])), tf.shape(rows)[0])
    steps = tf.range(longest)
    places = (tf.cumsum(counts, exclusive=True)[:, None] + steps) * tf.cast(
        steps < counts[:, None], tf.int32
    )
    found = [counts, tf.gather(rows, places)]
    for name, value in others.items():
        if value is not None:
            own_rows, own_counts = _rows_and_counts(name, value)
            message = f"{name} must have as many rows for each image as boxes has"
            if not own_counts.shape.is_compatible_with(counts.shape):
                raise ValueError(f"{message}, but it has another number of images.")
            same = tf.reduce_all(tf.equal(own_counts, counts))
            value = tf.gather(padding.refused_unless(same, own_rows, message), places)
        found.append(value)
    return found


def _rows_and_counts(name: str, value: TensorLike) -> tuple[tf.Tensor, tf.Tensor]:
    if isinstance(value, tf.RaggedTensor):
        return padding.dense_rows(value), tf.cast(value.row_lengths(), tf.int32)
    if not isinstance(value, list | tuple) or not value:
        raise ValueError(
            f"The boxes are ragged, so {name} must be ragged too, or a list with an array for each "
            "image."
        )
    parts = [tensors.real_tensor(name, part) for part in value]
    counts = tf.stack([sizes(part, part.shape.rank or 1)[0] for part in parts])
    # An empty list has neither the columns nor the type of the others.
    return tf.concat([x for x in parts if x.shape != [0]] or parts, 0), counts


def _threshold(value: TensorLike | None, scores: tf.Tensor) -> list[tf.Tensor]:
    """A number is rounded as in `scores > value`, so that a score of 0.3 is not above 0.3."""
    if value is None:
        return []
    if isinstance(value, numbers.Real):
        value = float(value)
        if math.isnan(value):
            raise ValueError("score_threshold must not be NaN. For no threshold, give None.")
    dtype = scores.dtype if scores.dtype.is_floating else tf.float32
    return [tensors.real_tensor("score_threshold", value, dtype)]
