"""A case for each op in `python -m tf_roiops`."""

from tf_roiops._core.known_values import Argument, Case
from tf_roiops._overlap.iou import rotated_iou
from tf_roiops._overlap.suppression import nms, rotated_nms, select_detections

# The first two share 6 of a union of 10, and the third lies apart.
_UPRIGHT = [[0.0, 0, 4, 2], [1, 0, 5, 2], [6, 0, 9, 2]]

CASES = {
    # An upright box of 4 x 2 and a turned one of 4 x 1 share 1 x 2, of a union of 10.
    "rotated_iou": Case(
        lambda boxes1, boxes2: rotated_iou(boxes1, boxes2, angle_unit="degrees"),
        0.2,
        {
            "boxes1": Argument([[0.0, 0, 4, 2, 0]], [0, 0, -0.04, 0.04, 0]),
            "boxes2": Argument([[0.0, 0, 4, 1, 90]], [0, 0, -0.02, 0.16, 0]),
        },
    ),
    # The first box is nearly the second, and the third lies across both.
    "rotated_nms": Case(
        lambda boxes: rotated_nms(boxes, [0.8, 0.9, 0.7], 3),
        [1, 2, -1],
        {"boxes": Argument([[0, 0, 4, 2, 0.0], [0, 0, 4, 2, 0.1], [0, 0, 4, 2, 1.5]])},
    ),
    "nms": Case(
        lambda boxes: nms(boxes, [0.8, 0.9, 0.7], 3), [1, 2, -1], {"boxes": Argument(_UPRIGHT)}
    ),
    # The second box loses to the first in class 0, and has no rival in class 1.
    "select_detections": Case(
        lambda scores: select_detections([_UPRIGHT], scores, 4)["scores"],
        [0.9, 0.7, 0.6, 0],
        {"scores": Argument([[[0.9, 0], [0.8, 0.6], [0.7, 0]]], [0.25, 0, 0, 0.25, 0.25, 0])},
    ),
}
