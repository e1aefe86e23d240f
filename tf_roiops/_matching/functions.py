"""Hungarian matching, and the matching of anchors by their overlap."""

from typing import Any

import tensorflow as tf

from tf_roiops._core import arguments, box_formats, tensors
from tf_roiops._core.native_op import Choosing, NativeOp
from tf_roiops._core.sizes import sizes
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.vectorizing import CannotFold, Loop
from tf_roiops._matching.twins import anchors as anchor_twins
from tf_roiops._matching.twins import assignment as assignment_twins


def _fold_problems(loop: Loop) -> Any:
    """The iterations of a loop are one more leading axis."""
    return loop.run({name: loop.stacked(name) for name in loop.items})


def _fold_images(loop: Loop) -> Any:
    """The iterations of a loop are more images."""
    given = {name: loop.stacked(name) for name in loop.items}
    ranks = {given[name].shape.rank for name in ("anchors", "targets")}
    if ranks == {3}:
        return loop.run(given)
    if ranks != {4}:
        raise CannotFold("only one of anchors and targets has a batch")
    return loop.unfolded(loop.run({name: loop.folded(name) for name in loop.items}))


_ASSIGN = NativeOp(
    "RoiopsLinearAssignment",
    assignment_twins.linear_assignment,
    layer="LinearAssignment",
    fold=_fold_problems,
    litert=assignment_twins.in_integers,
    choosing=Choosing(("costs",)),
)
_MATCH = NativeOp(
    "RoiopsMatchBoxes",
    anchor_twins.match_boxes,
    layer="MatchBoxes",
    fold=_fold_images,
    choosing=Choosing(("anchors", "targets")),
)


def linear_assignment(
    costs: TensorLike,
    *,
    row_counts: TensorLike | None = None,
    column_counts: TensorLike | None = None,
    maximize: bool = False,
    name: str | None = None,
) -> tf.Tensor:
    """Gives each row its own column at the least total cost, which is Hungarian matching.

    As many rows as possible get a column, as with SciPy's `linear_sum_assignment`. A cost of
    infinity, or of minus infinity with `maximize`, forbids its pair. There is no gradient.

    Args:
        costs: `[..., N, M]`, with a problem for each place on the leading axes.
        row_counts: `[...]`: how many rows of each problem are real. The other rows' costs are never
            read.
        column_counts: The same for the columns, such as each image's number of targets.
        maximize: Whether to find the greatest total instead.
        name: A name for the op.

    Returns:
        int32 `[..., N]`: each row's column, or -1. `take_rows` gathers by it.

    Examples:
        >>> linear_assignment([[4, 1], [2, 0], [3, 2]]).numpy().tolist()
        [1, 0, -1]
    """
    with _ASSIGN.reading_arguments():
        matrix = tensors.real_tensor("costs", costs, tf.float64)
        # float32 does not hold every wide integer.
        is_wide = matrix.dtype.size == 8 or (matrix.dtype.is_integer and matrix.dtype.size == 4)
        matrix = tensors.cast(matrix, tf.float64 if is_wide else tf.float32)
        inputs = {
            "costs": matrix,
            "row_counts": _counts("row_counts", row_counts, matrix, -2, matrix),
            "column_counts": _counts("column_counts", column_counts, matrix, -1, matrix),
        }
    return _ASSIGN(inputs, {"maximize": arguments.flag("maximize", maximize)}, name)


def match_boxes(
    anchors: TensorLike,
    targets: TensorLike,
    *,
    positive_iou: float = 0.5,
    negative_iou: float | None = None,
    best_anchors: bool = False,
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    name: str | None = None,
) -> tf.Tensor:
    """Gives each anchor or proposal the target that it overlaps most, as torchvision's `Matcher`.

    It never holds the table of all pairs. It computes in float32, unless an input is float64.

    Args:
        anchors: `[N, 4]` or `[batch, N, 4]`.
        targets: `[M, 4]` or `[batch, M, 4]`.
        positive_iou: An anchor whose best IoU is at least this gets that target, the first of
            equals.
        negative_iou: An anchor whose best IoU is below this is background. The default is
            `positive_iou`.
        best_anchors: Whether an anchor that has the highest IoU for some target gets its own best
            target, however low that IoU is.
        boxes_per_image: `[batch]`: how many of each image's targets are real.
        box_format: The order of the four coordinates, as in `roi_align`. The "rel_" formats need no
            image size here.
        name: A name for the op.

    Returns:
        int32 `[N]` or `[batch, N]`: a target's index, -1 for background, or -2 for an anchor
        between the two thresholds, which is to be ignored.

    Examples:
        >>> anchors = [[0, 0, 10, 10], [0, 0, 10, 4], [20, 0, 30, 10]]
        >>> match_boxes(anchors, [[0, 0, 10, 9]], negative_iou=0.3).numpy().tolist()
        [0, -2, -1]
    """
    positive = arguments.number("positive_iou", positive_iou)
    negative = positive if negative_iou is None else arguments.number("negative_iou", negative_iou)
    with _MATCH.reading_arguments():
        given = tensors.in_one_precision(anchors=anchors, targets=targets)
        batched = max(given.values(), key=lambda x: x.shape.rank or 0)
        counts = _counts("boxes_per_image", boxes_per_image, given["targets"], -2, batched)
    inputs = {key: box_formats.unscaled_xyxy(x, box_format) for key, x in given.items()}
    attributes = {"positive_iou": positive, "negative_iou": negative}
    attributes["best_anchors"] = arguments.flag("best_anchors", best_anchors)
    return _MATCH(inputs | {"target_counts": counts}, attributes, name)


def _counts(
    name: str, given: TensorLike | None, tensor: tf.Tensor, axis: int, batched: tf.Tensor
) -> list[tf.Tensor]:
    """XLA pads a size that depends on data, so an unknown size is passed as a count."""
    if given is not None or (tensor.shape.rank or 0) < 2 or tensor.shape.is_fully_defined():
        return tensors.indices(name, given)
    leading = sizes(batched, batched.shape.rank)[:-2]
    return [tf.fill(leading, tf.cast(tf.shape(tensor)[axis], tf.int64))]
