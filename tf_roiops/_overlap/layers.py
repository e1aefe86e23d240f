"""The overlap functions as layers. Options go to the constructor, and tensors to the call."""

from typing import Any

import tensorflow as tf

from tf_roiops._core import arguments
from tf_roiops._core.layer import OpLayer, register
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.tracing import Shape, stand_in, trace_specs
from tf_roiops._overlap.iou import rotated_iou
from tf_roiops._overlap.suppression import nms, rotated_nms, select_detections


class _OverlapLayer(OpLayer):
    _takes_positions = True

    def _output_shape(self, *shapes: Shape) -> Any:
        """Also checks the options, so that a bad one can fail on the line that gives it."""
        specs = trace_specs(lambda: self.call(*map(stand_in, shapes)))
        return tf.nest.map_structure(lambda spec: tuple(spec.shape), specs)


@register
class RotatedIoU(_OverlapLayer):
    """`tf_roiops.rotated_iou` as a layer: `layer(boxes1, boxes2)`.

    Its result stays in float32 under mixed precision.
    """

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

    def call(self, boxes1: TensorLike, boxes2: TensorLike) -> tf.Tensor:
        return rotated_iou(self._positions(boxes1), self._positions(boxes2), **self._options())

    def compute_output_shape(self, boxes1_shape: Shape, boxes2_shape: Shape) -> Any:
        return self._output_shape(boxes1_shape, boxes2_shape)


@register
class RotatedNMS(_OverlapLayer):
    """`tf_roiops.rotated_nms` as a layer: `layer(boxes, scores, classes=None)`."""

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

    def call(
        self, boxes: TensorLike, scores: TensorLike, classes: TensorLike | None = None
    ) -> tf.Tensor:
        return rotated_nms(self._positions(boxes), scores, classes=classes, **self._options())

    def compute_output_shape(self, boxes_shape: Shape, scores_shape: Shape) -> Any:
        return self._output_shape(boxes_shape, scores_shape)


@register
class NMS(_OverlapLayer):
    """`tf_roiops.nms` as a layer: `layer(boxes, scores, classes=None)`."""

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

    def call(
        self, boxes: TensorLike, scores: TensorLike, classes: TensorLike | None = None
    ) -> tf.Tensor:
        return nms(self._positions(boxes), scores, classes=classes, **self._options())

    def compute_output_shape(self, boxes_shape: Shape, scores_shape: Shape) -> Any:
        return self._output_shape(boxes_shape, scores_shape)


@register
class SelectDetections(_OverlapLayer):
    """`tf_roiops.select_detections` as a layer: `layer(boxes, scores)`.

    The boxes stay in float32 under mixed precision, and the scores keep the type that they have.
    """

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

    def call(self, boxes: TensorLike, scores: TensorLike) -> dict[str, tf.Tensor]:
        return select_detections(self._positions(boxes), scores, **self._options())

    def compute_output_shape(self, boxes_shape: Shape, scores_shape: Shape) -> Any:
        return self._output_shape(boxes_shape, scores_shape)


def _threshold(value: float | None) -> float | None:
    """A layer's config cannot hold a tensor."""
    return None if value is None else arguments.number("score_threshold", value)
