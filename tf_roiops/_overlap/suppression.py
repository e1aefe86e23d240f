"""Non-maximum suppression of upright and rotated boxes, and a detector's final selection."""

import tensorflow as tf

from tf_roiops._core import arguments, box_formats
from tf_roiops._core.native_op import Choosing, NativeOp
from tf_roiops._core.sizes import sizes
from tf_roiops._core.specs import Attributes
from tf_roiops._core.tensors import TensorLike
from tf_roiops._overlap import candidates, detections
from tf_roiops._overlap.call import fold
from tf_roiops._overlap.candidates import Candidates
from tf_roiops._overlap.exported import litert, onnx
from tf_roiops._overlap.twins import suppression as twins

_CHOOSING = Choosing(("boxes", "scores", "score_threshold"), "scores", "iou_threshold")
_NMS = NativeOp(
    "RoiopsNms",
    twins.nms,
    layer="NMS",
    fold=fold,
    choosing=_CHOOSING,
    onnx=onnx.nms,
    litert=litert.nms,
)
_ROTATED_NMS = NativeOp(
    "RoiopsRotatedNms", twins.rotated_nms, layer="RotatedNMS", fold=fold, choosing=_CHOOSING
)
_SELECT = NativeOp(
    "RoiopsSelectDetections",
    twins.select_detections,
    layer="SelectDetections",
    fold=fold,
    choosing=_CHOOSING,
    onnx=onnx.select_detections,
    litert=litert.select_detections,
)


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
) -> tf.Tensor:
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
    with _NMS.reading_arguments():
        given = candidates.read(boxes, scores, score_threshold, boxes_per_image, classes=classes)
    given.inputs["boxes"] = box_formats.unscaled_xyxy(given.inputs["boxes"], box_format)
    attributes = _limits("max_output_size", max_output_size, iou_threshold)
    return _suppress(_NMS, given, attributes, name)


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
) -> tf.Tensor:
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
    with _ROTATED_NMS.reading_arguments():
        given = candidates.read(boxes, scores, score_threshold, boxes_per_image, classes=classes)
    attributes = _limits("max_output_size", max_output_size, iou_threshold)
    return _suppress(
        _ROTATED_NMS, given, attributes | arguments.angles(clockwise, angle_unit), name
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
) -> dict[str, tf.Tensor]:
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
    with _SELECT.reading_arguments():
        given = candidates.read(boxes, scores, score_threshold, boxes_per_image, class_axes=1)
    given_boxes, given_scores = given.inputs["boxes"], given.scores
    for label, tensor in ("boxes", given_boxes), ("scores", given_scores):
        if tensor.shape.rank is None:
            raise ValueError(f"{label} must have a known rank. Give it one with tf.ensure_shape.")
    if given_scores.shape.rank < 3:
        raise ValueError(
            "scores must have shape [batch, boxes, classes], with an axis even for one image or "
            f"one class, got boxes {given_boxes.shape.as_list()} and scores "
            f"{given_scores.shape.as_list()}."
        )
    if given_boxes.shape[-1:] == [5]:
        arguments.choice("box_format of rotated boxes", box_format, ("xyxy", "center_xywh"))
    given.inputs["boxes"] = box_formats.unscaled_xyxy(given_boxes, box_format)
    attributes = _limits("max_detections", max_detections, iou_threshold)
    attributes["class_agnostic"] = arguments.flag("class_agnostic", class_agnostic)
    kept = _suppress(_SELECT, given, attributes | arguments.angles(clockwise, angle_unit), name)
    return detections.gathered(given_boxes, given_scores, kept)


def _limits(size_name: str, size: int, iou_threshold: float) -> Attributes:
    return {
        size_name: arguments.integer(size_name, size),
        "iou_threshold": arguments.number("iou_threshold", iou_threshold),
    }


def _suppress(
    op: NativeOp, given: Candidates, attributes: Attributes, name: str | None
) -> tf.Tensor:
    size_name, wanted = next(iter(attributes.items()))
    room = _rounded_up(wanted)
    if room == wanted or not tf.executing_eagerly():
        return given.without_padding(op(given.inputs, attributes, name))
    # TensorFlow keeps a kernel for every size that it has seen, and a server may ask for a new size
    # with each image. So eager calls round the size up, and cut the result afterwards.
    kept = given.without_padding(op(given.inputs, attributes | {size_name: room}, name))
    shape = sizes(kept, kept.ndim)
    shape[-2 if op is _SELECT else -1] = wanted
    return tf.raw_ops.Slice(input=kept, begin=[0] * kept.ndim, size=shape)


def _rounded_up(size: int) -> int:
    """Adds under a quarter. Sizes that the op may refuse stay as they are, for its message."""
    step = 1 << max(size.bit_length() - 3, 0)
    return -(-size // step) * step if 0 < size < 2**20 else size
