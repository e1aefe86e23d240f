"""Non-maximum suppression of upright and rotated boxes, and a detector's final selection."""

import functools

from tf_roiops._core import arguments, box_formats
from tf_roiops._core.batches import all_but
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.shapes import shape_of
from tf_roiops._core.specs import Attributes
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._core.vectorizing import as_leading_axis
from tf_roiops._overlap import detections
from tf_roiops._overlap.candidates import read_candidates

_suppressing = functools.partial(
    NativeOp,
    vectorize=functools.partial(as_leading_axis, common="score_threshold"),
    batched=all_but("score_threshold", if_rank=("boxes", 3)),
)
_NMS = _suppressing("RoiopsNms", layer="NMS")
_ROTATED_NMS = _suppressing("RoiopsRotatedNms", layer="RotatedNMS")
_SELECT = _suppressing("RoiopsSelectDetections", layer="SelectDetections")


def nms(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    *,
    iou_threshold: float = 0.5,
    score_threshold: TensorLike | None = None,
    classes: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    name: str | None = None,
) -> Array:
    """Keeps the best boxes, and drops each box that overlaps a better one that was kept.

    Of equal scores, the earlier box goes first. A box whose score is NaN is left out. The result is
    padded with -1, which a plain gather may read as a real box. So gather with `take_rows`.

    Args:
        boxes: `[N, 4]` or `[batch, N, 4]`. A batch may be ragged, or a list of arrays.
        scores: `[N]` or `[batch, N]`.
        max_output_size: The most boxes to keep for each image, as a Python integer.
        iou_threshold: From 0 to 1. A box is dropped if its IoU with a kept one is above this.
        score_threshold: A number or a scalar tensor. Only scores above it count.
        classes: Integers shaped as `scores`. A box then suppresses only boxes of the same class.
        boxes_per_image: How many of each image's boxes are real. The others are never kept.
        box_format: The order of the four coordinates, as in `roi_align`. The "rel_" formats need no
            image size here.
        name: A name for the op.

    Returns:
        The int32 indices of the kept boxes, `[max_output_size]` or `[batch, max_output_size]`, best
        first and padded with -1. `take_rows` gathers by them.

    Examples:
        >>> boxes = [[0, 0, 4, 2], [1, 0, 5, 2], [6, 0, 9, 2]]
        >>> nms(boxes, [0.8, 0.9, 0.7], 3).numpy().tolist()
        [1, 2, -1]
    """
    read = _NMS.reader(boxes, scores, score_threshold, classes, boxes_per_image)
    given = read_candidates(read, boxes, scores, score_threshold, boxes_per_image, classes=classes)
    given.inputs["boxes"] = box_formats.unscaled_xyxy(given.inputs["boxes"], box_format)
    attributes = _limits("max_output_size", max_output_size, iou_threshold)
    return given.without_padding(_NMS(given.inputs, attributes, name))


def rotated_nms(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: int,
    *,
    iou_threshold: float = 0.5,
    score_threshold: TensorLike | None = None,
    classes: TensorLike | None = None,
    boxes_per_image: TensorLike | None = None,
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> Array:
    """Applies non-maximum suppression to rotated boxes, by the rules of `nms`.

    Args:
        boxes: `[N, 5]` or `[batch, N, 5]`, as (cx, cy, w, h, angle). A batch may be ragged, or a
            list of arrays.
        scores: `[N]` or `[batch, N]`.
        max_output_size: The most boxes to keep for each image, as a Python integer.
        iou_threshold: From 0 to 1. A box is dropped if its IoU with a kept one is above this.
        score_threshold: A number or a scalar tensor. Only scores above it count.
        classes: Integers shaped as `scores`. A box then suppresses only boxes of the same class.
        boxes_per_image: How many of each image's boxes are real. The others are never kept.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: "radians" or "degrees".
        name: A name for the op.

    Returns:
        The int32 indices of the kept boxes, `[max_output_size]` or `[batch, max_output_size]`, best
        first and padded with -1. `take_rows` gathers by them.

    Examples:
        >>> boxes = [[0, 0, 4, 2, 0.0], [0, 0, 4, 2, 0.1], [0, 0, 4, 2, 1.5]]
        >>> rotated_nms(boxes, [0.8, 0.9, 0.7], 3).numpy().tolist()
        [1, 2, -1]
    """
    read = _ROTATED_NMS.reader(boxes, scores, score_threshold, classes, boxes_per_image)
    given = read_candidates(read, boxes, scores, score_threshold, boxes_per_image, classes=classes)
    attributes = _limits("max_output_size", max_output_size, iou_threshold)
    return given.without_padding(
        _ROTATED_NMS(given.inputs, attributes | arguments.angles(clockwise, angle_unit), name)
    )


def select_detections(
    boxes: TensorLike,
    scores: TensorLike,
    max_detections: int,
    *,
    iou_threshold: float = 0.5,
    score_threshold: TensorLike | None = 0.05,
    class_agnostic: bool = False,
    boxes_per_image: TensorLike | None = None,
    box_format: str = "xyxy",
    clockwise: bool = False,
    angle_unit: str = "radians",
    name: str | None = None,
) -> dict[str, Array]:
    """Turns a detector's boxes and class scores into its final detections, with fixed shapes.

    Each pair of a box and a class whose score is above the threshold is a candidate. Candidates of
    one class suppress each other, as in `nms`. Gradients reach the kept boxes and scores.

    Args:
        boxes: `[batch, N, 4]`, or `[batch, N, classes, 4]` with a box for each class. With five
            columns the boxes are rotated, as (cx, cy, w, h, angle). The batch may be ragged, or a
            list of arrays.
        scores: `[batch, N, classes]`, with no background class.
        max_detections: The most detections for each image, as a Python integer.
        iou_threshold: From 0 to 1. A box is dropped if its IoU with a kept one is above this.
        score_threshold: A number, a scalar tensor or None. Only scores above it count.
        class_agnostic: If True, each box is a candidate only for its best class, and boxes of
            different classes suppress each other too.
        boxes_per_image: How many of each image's boxes are real. The others are never kept.
        box_format: For upright boxes, the order of the four coordinates, as in `roi_align`.
        clockwise: Whether a positive angle turns a box clockwise on screen, where y points down.
            OpenCV and mmrotate need True, and detectron2 needs False.
        angle_unit: For rotated boxes, "radians" or "degrees".
        name: A name for the op.

    Returns:
        A dict of the detections, best first. `"boxes"` is `[batch, max_detections, 4 or 5]`, in the
        format given. `"scores"`, `"classes"` and `"indices"` (along N) are
        `[batch, max_detections]`. `"count"` is `[batch]`. Past the count, boxes and scores are 0,
        and classes and indices are -1.

    Examples:
        >>> boxes = [[[0, 0, 4, 2], [1, 0, 5, 2]]]
        >>> found = select_detections(boxes, [[[0.75, 0.0], [0.5, 0.25]]], 3)
        >>> found["scores"].numpy().tolist(), found["classes"].numpy().tolist()
        ([[0.75, 0.25, 0.0]], [[0, 1, -1]])
    """
    read = _SELECT.reader(boxes, scores, score_threshold, boxes_per_image)
    given = read_candidates(read, boxes, scores, score_threshold, boxes_per_image, class_axes=1)
    given_boxes, given_scores = given.inputs["boxes"], given.scores
    for label, tensor in ("boxes", given_boxes), ("scores", given_scores):
        if shape_of(tensor).rank is None:
            raise ValueError(f"{label} must have a known rank. Give it one with tf.ensure_shape.")
    if len(given_scores.shape) < 3:
        raise ValueError(
            "scores must have shape [batch, boxes, classes], with an axis even for one image or "
            f"one class, got boxes {list(shape_of(given_boxes))} and scores "
            f"{list(shape_of(given_scores))}."
        )
    if shape_of(given_boxes)[-1:] == (5,):
        arguments.choice("box_format of rotated boxes", box_format, ("xyxy", "center_xywh"))
    given.inputs["boxes"] = box_formats.unscaled_xyxy(given_boxes, box_format)
    attributes = _limits("max_detections", max_detections, iou_threshold)
    attributes["class_agnostic"] = arguments.flag("class_agnostic", class_agnostic)
    kept = given.without_padding(
        _SELECT(given.inputs, attributes | arguments.angles(clockwise, angle_unit), name)
    )
    return detections.gathered(given_boxes, given_scores, kept)


def _limits(size_name: str, size: int, iou_threshold: float) -> Attributes:
    return {
        size_name: arguments.integer(size_name, size),
        "iou_threshold": arguments.number("iou_threshold", iou_threshold),
    }
