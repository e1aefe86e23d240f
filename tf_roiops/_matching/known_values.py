"""A case for each op in `python -m tf_roiops`."""

from tf_roiops._core.known_values import Argument, Case
from tf_roiops._matching.functions import linear_assignment, match_boxes

CASES = {
    # Both of the first rows want column 1. The second gives way, since that costs it less.
    "linear_assignment": Case(
        linear_assignment, [1, 0, -1], {"costs": Argument([[4, 1], [2, 0], [3, 2.5]])}
    ),
    # The IoUs are 9 / 10, 4 / 9 and 0.
    "match_boxes": Case(
        lambda anchors: match_boxes(anchors, [[0, 0, 10, 9]], negative_iou=0.3),
        [0, -2, -1],
        {"anchors": Argument([[0, 0, 10, 10], [0, 0, 10, 4], [20, 0, 30, 10]])},
    ),
}
