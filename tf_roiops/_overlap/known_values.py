"""A case for each op in `python -m tf_roiops`."""

import tensorflow as tf

from tf_roiops._core.known_values import Argument, Case
from tf_roiops._overlap.functions import rotated_iou, rotated_nms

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
        lambda: rotated_nms(
            tf.constant([[0, 0, 4, 2, 0.0], [0, 0, 4, 2, 0.1], [0, 0, 4, 2, 1.5]]),
            [0.8, 0.9, 0.7],
            3,
        ),
        [1, 2, -1],
    ),
}
