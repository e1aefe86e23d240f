"""The matching ops in stock TensorFlow ops."""

from tf_roiops._matching.forms import anchors, assignment
from tf_roiops._tensorflow.forms import Choosing, Forms

FORMS = {
    "RoiopsLinearAssignment": Forms(
        assignment.linear_assignment, litert=assignment.in_integers, choosing=Choosing(("costs",))
    ),
    "RoiopsMatchBoxes": Forms(anchors.match_boxes, choosing=Choosing(("anchors", "targets"))),
}
