"""Hungarian matching, and the matching of anchors by their overlap."""

from typing import Any

from tf_roiops._core import arguments, box_formats, padding
from tf_roiops._core.batches import all_but
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.reading import Reader
from tf_roiops._core.shapes import shape_of
from tf_roiops._core.specs import Inputs
from tf_roiops._core.stock import Array, Stock, TensorLike
from tf_roiops._core.vectorizing import CannotVectorize, Loop, as_leading_axis, as_more_images


def _vectorize_matching(loop: Loop) -> Any:
    ranks = {shape_of(loop.stacked(name)).rank for name in ("anchors", "targets")}
    if ranks not in ({3}, {4}):
        raise CannotVectorize("only one of anchors and targets has a batch")
    return as_leading_axis(loop) if ranks == {3} else as_more_images(loop)


def _with_a_batch(inputs: Inputs) -> list[str]:
    """Either the anchors or the targets may be the same for all images."""
    found = [name for name in ("anchors", "targets") if inputs[name].shape.rank == 3]
    return [*found, "target_counts"] if found else []


_ASSIGN = NativeOp(
    "RoiopsLinearAssignment",
    layer="LinearAssignment",
    vectorize=as_leading_axis,
    batched=all_but(if_rank=("costs", 3)),
)
_MATCH = NativeOp(
    "RoiopsMatchBoxes", layer="MatchBoxes", vectorize=_vectorize_matching, batched=_with_a_batch
)


def linear_assignment(
    costs: TensorLike,
    *,
    row_counts: TensorLike | None = None,
    column_counts: TensorLike | None = None,
    maximize: bool = False,
    name: str | None = None,
) -> Array:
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
    read = _ASSIGN.reader(costs, row_counts, column_counts)
    matrix = _as_floats(read.stock, read.real("costs", costs, "float64"))
    inputs = {
        "costs": matrix,
        "row_counts": _counts(read, "row_counts", row_counts, matrix, -2, matrix),
        "column_counts": _counts(read, "column_counts", column_counts, matrix, -1, matrix),
    }
    return _ASSIGN(inputs, {"maximize": arguments.flag("maximize", maximize)}, name)


def _as_floats(stock: Stock, costs: Array) -> Array:
    """float32 does not hold every wide integer, and JAX has float64 only on request."""
    if not costs.dtype.name.endswith(("64", "int32")):
        return stock.cast(costs, "float32")
    floats = stock.cast(costs, "float64")
    if floats.dtype.name == "float64":
        return floats
    fits = stock.all(stock.equal(stock.cast(floats, costs.dtype.name), costs))
    message = "costs has integers that float32 does not hold, which need jax_enable_x64"
    return padding.refused_unless(fits, floats, message)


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
) -> Array:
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
    read = _MATCH.reader(anchors, targets, boxes_per_image)
    given = read.in_one_precision(anchors=anchors, targets=targets)
    batched = max(given.values(), key=lambda x: shape_of(x).rank or 0)
    counts = _counts(read, "boxes_per_image", boxes_per_image, given["targets"], -2, batched)
    inputs = {key: box_formats.unscaled_xyxy(x, box_format) for key, x in given.items()}
    attributes = {"positive_iou": positive, "negative_iou": negative}
    attributes["best_anchors"] = arguments.flag("best_anchors", best_anchors)
    return _MATCH(inputs | {"target_counts": counts}, attributes, name)


def _counts(
    read: Reader, name: str, given: TensorLike | None, tensor: Array, axis: int, batched: Array
) -> list[Array]:
    """XLA pads a size that depends on data, so an unknown size is passed as a count."""
    if given is not None or (shape_of(tensor).rank or 0) < 2 or shape_of(tensor).is_known:
        return read.indices(name, given)
    leading, length = read.stock.sizes(batched)[:-2], read.stock.sizes(tensor)[axis]
    return [read.stock.full(leading, read.stock.cast(length, "int64"))]
