"""Reads the boxes and scores that are to be suppressed, in any layout, as one padded batch."""

import dataclasses
import math
import numbers
from typing import Any

from tf_roiops._core import padding
from tf_roiops._core.reading import Reader, precision_of
from tf_roiops._core.shapes import NO_RANK, is_float, shape_of, type_of
from tf_roiops._core.specs import Inputs
from tf_roiops._core.stock import Array, TensorLike, stock_for


@dataclasses.dataclass
class Candidates:
    # For the native op.
    inputs: Inputs
    # The scores in their own type, and with their gradients.
    scores: Array
    # `[..., N]`, if the batch is padded.
    is_real: Array | None = None

    def without_padding(self, kept: Array) -> Array:
        """Takes the op's result. Padding that it kept comes last, and becomes -1."""
        if self.is_real is None or self.inputs["score_threshold"]:
            return kept
        stock = stock_for(kept)
        counts = stock.sum(stock.cast(self.is_real, "int64"), -1, keepdims=True)
        wide = stock.cast(kept, "int64")
        if len(kept.shape) > len(self.is_real.shape):  # Each row has a box and a class.
            is_real = wide[..., :1] < stock.expand_dims(counts, -1)
        else:
            is_real = wide < counts
        return stock.cast((wide + 1) * stock.cast(is_real, "int64") - 1, "int32")


def read_candidates(
    read: Reader,
    boxes: TensorLike,
    scores: TensorLike,
    threshold: TensorLike | None,
    counts: TensorLike | None,
    *,
    classes: TensorLike | None = None,
    class_axes: int = 0,
) -> Candidates:
    """`class_axes` is 1 if the scores have a last axis for the classes."""
    stock = read.stock
    if padding.is_ragged(boxes) or _has_ragged_arrays(boxes):
        padding.refuse_counts_beside_ragged(counts, names="boxes_per_image")
        counts, boxes, scores, classes = _padded(read, boxes, scores=scores, classes=classes)
    given_scores = read.real("scores", scores, precision_of(boxes))
    inputs: dict[str, Any] = read.in_one_precision(
        boxes=boxes, scores=given_scores, may_be_rounded=["scores"]
    )
    dtype = inputs["scores"].dtype.name
    inputs["score_threshold"] = [
        stock.cast(x, dtype) for x in _threshold(read, threshold, given_scores)
    ]
    if not class_axes:
        if type_of(classes) == "uint32":  # They may wrap round, since they only need to differ.
            classes = stock.cast(read.dense("classes", classes), "int32")
        inputs["classes"] = read.indices("classes", classes)
    if counts is None:
        return Candidates(inputs, given_scores)
    is_real = padding.real_rows(read, counts, inputs["scores"], class_axes, "scores")
    # Padding gets a score that does not pass, or else one that ranks after every real box. A NaN
    # would do, but it would also trip `enable_check_numerics` and a quantiser.
    fixed = stock.stop_gradient(inputs["scores"])
    (filler,) = inputs["score_threshold"] or [_lowest(fixed)]
    inputs["scores"] = padding.filled(fixed, is_real, filler)
    return Candidates(inputs, given_scores, is_real)


def _lowest(scores: Array) -> Array:
    """Returns the least of the scores and 0, and leaves NaN out."""
    stock, zero = stock_for(scores), stock_for(scores).cast(0, scores.dtype.name)
    return stock.min(stock.where(scores < 0, scores, zero), initial=0)


def _has_ragged_arrays(boxes: TensorLike) -> bool:
    """A list of arrays that are known to be equally long is an ordinary batch."""
    if not padding.is_list_of_arrays(boxes, 2):
        return False
    shapes = [shape_of(x) if hasattr(x, "shape") else NO_RANK for x in boxes]
    return not all(x.is_known and x == shapes[0] for x in shapes)


def _padded(read: Reader, boxes: TensorLike, **others: TensorLike | None) -> list[Any]:
    """Returns the counts, and then each argument with as many rows for every image."""
    stock, (rows, counts) = read.stock, _rows_and_counts(read, "boxes", boxes)
    known = stock.known_value(counts)
    if known is None:
        most = -stock.min(-counts, initial=0)
        # XLA needs a bound on this size, and finds it in the minimum.
        steps = stock.arange(stock.minimum(most, stock.sizes(rows, 2)[0]))
    else:
        steps = stock.arange(int(known.max(initial=0)))
    starts = stock.cumsum(counts, 0) - counts
    places = (starts[:, None] + steps) * stock.cast(steps < counts[:, None], "int32")
    found = [counts, stock.take(rows, places)]
    for name, value in others.items():
        if value is not None:
            own_rows, own_counts = _rows_and_counts(read, name, value)
            message = f"{name} must have as many rows for each image as boxes has"
            if not shape_of(own_counts).fits(shape_of(counts)):
                raise ValueError(f"{message}, but it has another number of images.")
            own_known = stock.known_value(own_counts)
            if known is None or own_known is None:
                same = stock.all(stock.equal(own_counts, counts))
            else:  # So that the check is made even under a compiler.
                same = stock.convert(bool((own_known == known).all()))
            value = stock.take(padding.refused_unless(same, own_rows, message), places)
        found.append(value)
    return found


def _rows_and_counts(read: Reader, name: str, value: TensorLike) -> tuple[Array, Array]:
    stock = read.stock
    if padding.is_ragged(value):
        rows, counts = stock.unpack_ragged(value)
        return rows, stock.cast(counts, "int32")
    if not isinstance(value, list | tuple) or not value:
        raise ValueError(
            f"The boxes are ragged, so {name} must be ragged too, or a list with an array for each "
            "image."
        )
    parts = [read.real(name, part) for part in value]
    counts = stock.convert([stock.sizes(part, 1)[0] for part in parts])
    # An empty list has neither the columns nor the type of the others.
    return stock.concat([x for x in parts if shape_of(x) != (0,)] or parts, 0), counts


def _threshold(read: Reader, value: TensorLike | None, scores: Array) -> list[Array]:
    """A number is rounded as in `scores > value`, so that a score of 0.3 is not above 0.3."""
    if value is None:
        return []
    if isinstance(value, numbers.Real):
        value = float(value)
        if math.isnan(value):
            raise ValueError("score_threshold must not be NaN. For no threshold, give None.")
    dtype = scores.dtype.name if is_float(scores) else "float32"
    return [read.real("score_threshold", value, dtype)]
