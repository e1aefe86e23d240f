"""The matching functions as layers. Options go to the constructor, and tensors to the call."""

from collections.abc import Sequence
from typing import Any

from tf_roiops._core.layer import OpLayer, register, size_symbol
from tf_roiops._core.shapes import ShapeLike
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._matching.coding import decode_boxes, read_weights
from tf_roiops._matching.functions import linear_assignment, match_boxes
from tf_roiops._matching.rows import take_rows


@register
class LinearAssignment(OpLayer):
    """Gives each row its own column at the least total cost, which is Hungarian matching.

    The layer has no weights. [`linear_assignment`][tf_roiops.linear_assignment] describes what it
    computes.

    Args:
        maximize: Whether to find the greatest total instead.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `costs`: `[..., N, M]`.
        - `row_counts`: `[...]`: how many rows of each problem are real.
        - `column_counts`: The same for the columns.

    Output:
        int32 `[..., N]`: each row's column, or -1.

    Examples:
        >>> LinearAssignment()([[4, 1], [2, 0], [3, 2]]).numpy().tolist()
        [1, 0, -1]
    """

    def __init__(self, *, maximize: bool = False, **kwargs: Any) -> None:
        super().__init__({"maximize": maximize}, **kwargs)
        self.compute_output_shape((1, 1))

    def call(
        self,
        costs: TensorLike,
        row_counts: TensorLike | None = None,
        column_counts: TensorLike | None = None,
    ) -> Array:
        return linear_assignment(
            costs, row_counts=row_counts, column_counts=column_counts, **self._options()
        )

    def compute_output_shape(self, costs_shape: ShapeLike) -> Any:
        return self._output_shape(costs_shape)


@register
class MatchBoxes(OpLayer):
    """Gives each anchor or proposal the target that it overlaps most.

    The layer has no weights. [`match_boxes`][tf_roiops.match_boxes] describes what it computes.

    Args:
        positive_iou: An anchor whose best IoU is at least this gets that target.
        negative_iou: An anchor whose best IoU is below this is background. The default is
            `positive_iou`.
        best_anchors: Whether an anchor that has the highest IoU for some target gets its own best
            target, however low that IoU is.
        box_format: The order of the four coordinates, as in `roi_align`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `anchors`: `[N, 4]` or `[batch, N, 4]`.
        - `targets`: `[M, 4]` or `[batch, M, 4]`.
        - `boxes_per_image`: `[batch]`: how many of each image's targets are real.

    Output:
        int32 `[N]` or `[batch, N]`: a target's index, -1 for background, or -2 to be ignored.

    Examples:
        >>> MatchBoxes()([[0, 0, 10, 10], [20, 0, 30, 10]], [[0, 0, 10, 9]]).numpy().tolist()
        [0, -1]
    """

    _takes_positions = True

    def __init__(
        self,
        *,
        positive_iou: float = 0.5,
        negative_iou: float | None = None,
        best_anchors: bool = False,
        box_format: str = "xyxy",
        **kwargs: Any,
    ) -> None:
        options = {
            "positive_iou": positive_iou,
            "negative_iou": negative_iou,
            "best_anchors": best_anchors,
            "box_format": box_format,
        }
        super().__init__(options, **kwargs)
        self.compute_output_shape((1, 4), (1, 4))

    def call(
        self, anchors: TensorLike, targets: TensorLike, boxes_per_image: TensorLike | None = None
    ) -> Array:
        boxes = self._positions(anchors), self._positions(targets)
        return match_boxes(*boxes, boxes_per_image=boxes_per_image, **self._options())

    def compute_output_shape(self, anchors_shape: ShapeLike, targets_shape: ShapeLike) -> Any:
        return self._output_shape(anchors_shape, targets_shape)


@register
class TakeRows(OpLayer):
    """Gathers rows by the indices of `NMS`, `LinearAssignment` or `MatchBoxes`.

    The values keep their type under mixed precision. The layer has no weights.
    [`take_rows`][tf_roiops.take_rows] describes what it computes.

    Args:
        fill_value: What a negative index gives.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `values`: `[..., M, more...]`.
        - `indices`: Integers `[..., K]`, with the same leading axes.

    Output:
        `[..., K, more...]`, in the type of `values`.

    Examples:
        >>> TakeRows()([[10, 20, 30]], [[2, -1]]).numpy().tolist()
        [[30, 0]]
    """

    def __init__(self, *, fill_value: float = 0, **kwargs: Any) -> None:
        super().__init__({"fill_value": fill_value}, **kwargs)
        self.compute_output_shape((1,), (1,))

    def call(self, values: TensorLike, indices: TensorLike) -> Array:
        return take_rows(values, indices, **self._options())

    def compute_output_shape(self, values_shape: ShapeLike, indices_shape: ShapeLike) -> Any:
        return self._traced(
            lambda stand_in: self.call(stand_in(values_shape), stand_in(indices_shape, "int32"))
        )


@register
class DecodeBoxes(OpLayer):
    """Moves and stretches anchors by predicted deltas.

    The boxes are float32 under mixed precision. The layer has no trainable weights.
    [`decode_boxes`][tf_roiops.decode_boxes] describes what it computes.

    Args:
        weights: The factors for dx, dy, dw and dh that `encode_boxes` was given.
        clip_to: The `(height, width)` to clip the boxes to, if it is always the same.
        box_format: The order of the coordinates of the anchors and the result, as in `roi_align`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `deltas`: `[..., 4]` as (dx, dy, dw, dh).
        - `anchors`: `[..., 4]`. The leading axes of the two broadcast.
        - `clip_to`: `(height, width)` or `[batch, 2]`, in place of the constructor's.

    Output:
        The boxes, `[..., 4]`.

    Examples:
        >>> DecodeBoxes()([[0.5, 0, 0, 0]], [[0, 0, 10, 10]]).numpy().tolist()
        [[5.0, 0.0, 15.0, 10.0]]
    """

    _takes_positions = True

    def __init__(
        self,
        *,
        weights: Sequence[float] = (1, 1, 1, 1),
        clip_to: Sequence[float] | None = None,
        box_format: str = "xyxy",
        **kwargs: Any,
    ) -> None:
        super().__init__({"clip_to": clip_to, "box_format": box_format}, **kwargs)
        # Every Keras layer has an attribute called `weights` already.
        self._factors = tuple(read_weights(weights))
        self.compute_output_shape((4,), (4,))

    def call(
        self, deltas: TensorLike, anchors: TensorLike, clip_to: TensorLike | None = None
    ) -> Array:
        options = self._options() | ({} if clip_to is None else {"clip_to": clip_to})
        return decode_boxes(deltas, self._positions(anchors), weights=self._factors, **options)

    def compute_output_spec(self, deltas: Any, anchors: Any, clip_to: Any = None) -> Any:
        return super().compute_output_spec(deltas, anchors, size_symbol(clip_to))

    def compute_output_shape(self, deltas_shape: ShapeLike, anchors_shape: ShapeLike) -> Any:
        return self._output_shape(deltas_shape, anchors_shape)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"weights": self._factors}
