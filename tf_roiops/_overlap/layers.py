"""The overlap functions as layers. Options go to the constructor, and tensors to the call."""

from collections.abc import Callable
from typing import Any

from tf_roiops._core import arguments
from tf_roiops._core.layer import OpLayer, register
from tf_roiops._core.shapes import ShapeLike
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._overlap.iou import rotated_iou
from tf_roiops._overlap.suppression import nms, rotated_nms, select_detections
from tf_roiops._overlap.upright_iou import box_iou


class _ComparingLayer(OpLayer):
    _function: Callable[..., Array]
    _takes_positions = True

    def call(
        self, boxes1: TensorLike, boxes2: TensorLike, boxes_per_image: TensorLike | None = None
    ) -> Array:
        boxes = self._positions(boxes1), self._positions(boxes2)
        return self._function(*boxes, boxes_per_image=boxes_per_image, **self._options())

    def compute_output_shape(self, boxes1_shape: ShapeLike, boxes2_shape: ShapeLike) -> Any:
        return self._output_shape(boxes1_shape, boxes2_shape)


class _SuppressionLayer(OpLayer):
    _function: Callable[..., Any]
    _takes_positions = True

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(options, **kwargs)
        self._raggedness = self._stock.RaggedWatch()

    def call(
        self,
        boxes: TensorLike,
        scores: TensorLike,
        classes: TensorLike | None = None,
        boxes_per_image: TensorLike | None = None,
    ) -> Any:
        return self._suppress(boxes, scores, boxes_per_image, classes=classes)

    def _suppress(self, boxes: TensorLike, scores: TensorLike, counts: Any, **more: Any) -> Any:
        self._raggedness.see(boxes, has_counts=counts is not None)
        options = self._options() | more
        return self._function(self._positions(boxes), scores, boxes_per_image=counts, **options)

    def compute_output_spec(self, boxes: Any, *args: Any, **kwargs: Any) -> Any:
        # Keras traces a ragged input as a dense one.
        self._raggedness.declared.add(bool(getattr(boxes, "ragged", False)))
        return super().compute_output_spec(boxes, *args, **kwargs)

    def compute_output_shape(self, boxes_shape: ShapeLike, scores_shape: ShapeLike) -> Any:
        return self._output_shape(boxes_shape, scores_shape)


@register
class BoxIoU(_ComparingLayer):
    """Gives the intersection over union of upright boxes, with gradients for both sets.

    The result stays in float32 under mixed precision. The layer has no weights.
    [`box_iou`][tf_roiops.box_iou] describes what it computes.

    Args:
        pairwise: Whether to compare every pair. If not, each box is compared with the one in its
            own row, as for a loss.
        mode: "iou", "iof", "giou", "diou" or "ciou".
        box_format: The order of the four coordinates, as in `roi_align`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `boxes1`: `[..., N, 4]`.
        - `boxes2`: `[..., M, 4]`. The leading axes of the two broadcast.
        - `boxes_per_image`: How many of each image's `boxes2` are real, or a pair for both sets.

    Output:
        `[..., N, M]`, or `[..., N]` without `pairwise`.

    Examples:
        >>> BoxIoU()([[0, 0, 2, 2]], [[0, 0, 2, 1]]).numpy().tolist()
        [[0.5]]
    """

    _function = staticmethod(box_iou)

    def __init__(
        self, *, pairwise: bool = True, mode: str = "iou", box_format: str = "xyxy", **kwargs: Any
    ) -> None:
        super().__init__({"pairwise": pairwise, "mode": mode, "box_format": box_format}, **kwargs)
        self._output_shape((None, 4), (None, 4))


@register
class RotatedIoU(_ComparingLayer):
    """Gives the intersection over union of rotated boxes, with gradients for both sets.

    The result stays in float32 under mixed precision. The layer has no weights.
    [`rotated_iou`][tf_roiops.rotated_iou] describes what it computes.

    Args:
        pairwise: Whether to compare every pair. If not, N equals M, and each box is compared with
            the one in its own row, as for a loss.
        mode: "iou" divides the intersection by the union, and "iof" by the first box's area.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `boxes1`: `[..., N, 5]` as (cx, cy, w, h, angle).
        - `boxes2`: `[..., M, 5]`. The leading axes of the two broadcast, so `[N, 5]` anchors can
          meet `[batch, M, 5]` true boxes.
        - `boxes_per_image`: How many of each image's `boxes2` are real, or a pair for both sets.

    Output:
        `[..., N, M]`, or `[..., N]` without `pairwise`, from 0 to 1. It is float64 if either set
        is, and otherwise float32.

    Examples:
        >>> RotatedIoU()([[0, 0, 4, 2, 0]], [[0, 0, 2, 2, 0]]).numpy().tolist()
        [[0.5]]
    """

    _function = staticmethod(rotated_iou)
    _once_took_rounded = True

    def __init__(
        self,
        *,
        pairwise: bool = True,
        mode: str = "iou",
        clockwise: bool = False,
        angle_unit: str = "radians",
        **kwargs: Any,
    ) -> None:
        options = {
            "pairwise": pairwise,
            "mode": mode,
            "clockwise": clockwise,
            "angle_unit": angle_unit,
        }
        super().__init__(options, **kwargs)
        self._output_shape((None, 5), (None, 5))


@register
class RotatedNMS(_SuppressionLayer):
    """Applies non-maximum suppression to rotated boxes.

    The layer has no weights. [`rotated_nms`][tf_roiops.rotated_nms] describes what it computes.

    Args:
        max_output_size: The most boxes to keep for each image, as a Python integer.
        iou_threshold: From 0 to 1. A box is dropped if its IoU with a kept one is above this.
        score_threshold: Only scores above this number count. None means no threshold.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `boxes`: `[N, 5]` or `[batch, N, 5]`, as (cx, cy, w, h, angle).
        - `scores`: `[N]` or `[batch, N]`.
        - `classes`: Integers shaped as `scores`. A box then suppresses only boxes of the same
          class.
        - `boxes_per_image`: How many of each image's boxes are real. Ragged boxes need none.

    Output:
        The int32 indices of the kept boxes, `[max_output_size]` or `[batch, max_output_size]`, best
        first and padded with -1. `TakeRows` gathers by them.

    Examples:
        >>> boxes = [[0, 0, 4, 2, 0.0], [0, 0, 4, 2, 0.1], [0, 0, 4, 2, 1.5]]
        >>> RotatedNMS(3)(boxes, [0.8, 0.9, 0.7]).numpy().tolist()
        [1, 2, -1]
    """

    _function = staticmethod(rotated_nms)
    _once_took_rounded = True

    def __init__(
        self,
        max_output_size: int,
        *,
        iou_threshold: float = 0.5,
        score_threshold: float | None = None,
        clockwise: bool = False,
        angle_unit: str = "radians",
        **kwargs: Any,
    ) -> None:
        options = {
            "max_output_size": max_output_size,
            "iou_threshold": iou_threshold,
            "score_threshold": _threshold(score_threshold),
            "clockwise": clockwise,
            "angle_unit": angle_unit,
        }
        super().__init__(options, **kwargs)
        self._output_shape((None, 5), (None,))


@register
class NMS(_SuppressionLayer):
    """Applies non-maximum suppression to upright boxes.

    The layer has no weights. [`nms`][tf_roiops.nms] describes what it computes.

    Args:
        max_output_size: The most boxes to keep for each image, as a Python integer.
        iou_threshold: From 0 to 1. A box is dropped if its IoU with a kept one is above this.
        score_threshold: Only scores above this number count. None means no threshold.
        box_format: The order of the four coordinates, as in `roi_align`. The "rel_" formats need no
            image size here.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `boxes`: `[N, 4]` or `[batch, N, 4]`.
        - `scores`: `[N]` or `[batch, N]`.
        - `classes`: Integers shaped as `scores`. A box then suppresses only boxes of the same
          class.
        - `boxes_per_image`: How many of each image's boxes are real. Ragged boxes need none.

    Output:
        The int32 indices of the kept boxes, `[max_output_size]` or `[batch, max_output_size]`, best
        first and padded with -1. `TakeRows` gathers by them.

    Examples:
        >>> NMS(3)([[0, 0, 4, 2], [1, 0, 5, 2], [6, 0, 9, 2]], [0.8, 0.9, 0.7]).numpy().tolist()
        [1, 2, -1]
    """

    _function = staticmethod(nms)

    def __init__(
        self,
        max_output_size: int,
        *,
        iou_threshold: float = 0.5,
        score_threshold: float | None = None,
        box_format: str = "xyxy",
        **kwargs: Any,
    ) -> None:
        options = {
            "max_output_size": max_output_size,
            "iou_threshold": iou_threshold,
            "score_threshold": _threshold(score_threshold),
            "box_format": box_format,
        }
        super().__init__(options, **kwargs)
        self._output_shape((None, 4), (None,))


@register
class SelectDetections(_SuppressionLayer):
    """Turns a detector's boxes and class scores into its final detections, with fixed shapes.

    Under mixed precision, the boxes stay in float32 and the scores keep their type. The layer has
    no weights. [`select_detections`][tf_roiops.select_detections] describes what it computes.

    Args:
        max_detections: The most detections for each image, as a Python integer.
        iou_threshold: From 0 to 1. A box is dropped if its IoU with a kept one is above this.
        score_threshold: Only scores above this number count. None means no threshold.
        class_agnostic: If True, each box is a candidate only for its best class, and boxes of
            different classes suppress each other too.
        box_format: For upright boxes, the order of the four coordinates, as in `roi_align`.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: For rotated boxes, "radians" or "degrees".
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `boxes`: `[batch, N, 4]`, or `[batch, N, classes, 4]` with a box for each class. With five
          columns the boxes are rotated, as (cx, cy, w, h, angle).
        - `scores`: `[batch, N, classes]`, with no background class.
        - `boxes_per_image`: How many of each image's boxes are real. Ragged boxes need none.

    Output:
        A dict of the detections, best first. `"boxes"` is `[batch, max_detections, 4 or 5]`, in the
        format given. `"scores"`, `"classes"` and `"indices"` (along N) are
        `[batch, max_detections]`. `"count"` is `[batch]`. Past the count, boxes and scores are 0,
        and classes and indices are -1.

    Examples:
        >>> found = SelectDetections(3)([[[0, 0, 4, 2], [1, 0, 5, 2]]], [[[0.5], [0.75]]])
        >>> found["indices"].numpy().tolist(), found["count"].numpy().tolist()
        ([[1, -1, -1]], [1])
    """

    _function = staticmethod(select_detections)

    def __init__(
        self,
        max_detections: int,
        *,
        iou_threshold: float = 0.5,
        score_threshold: float | None = 0.05,
        class_agnostic: bool = False,
        box_format: str = "xyxy",
        clockwise: bool = False,
        angle_unit: str = "radians",
        **kwargs: Any,
    ) -> None:
        options = {
            "max_detections": max_detections,
            "iou_threshold": iou_threshold,
            "score_threshold": _threshold(score_threshold),
            "class_agnostic": class_agnostic,
            "box_format": box_format,
            "clockwise": clockwise,
            "angle_unit": angle_unit,
        }
        super().__init__(options, **kwargs)
        self._output_shape((None, None, 4), (None, None, None))

    def call(  # type: ignore[override]
        self, boxes: TensorLike, scores: TensorLike, boxes_per_image: TensorLike | None = None
    ) -> Any:
        return self._suppress(boxes, scores, boxes_per_image)


def _threshold(value: float | None) -> float | None:
    """A layer's config cannot hold a tensor."""
    return None if value is None else arguments.number("score_threshold", value)
