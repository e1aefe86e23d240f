"""The floor of rotated suppression: TensorFlow's own, on the same boxes with no angle."""

import numpy as np
import tensorflow as tf

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op != "rotated_nms":
        return None
    centres, sides = inputs.maps[0][:, :2], inputs.maps[0][:, 2:4]
    corners = tf.constant(np.hstack([centres - sides / 2, centres + sides / 2]))
    scores, suppress = (
        tf.constant(inputs.others["scores"]),
        tf.function(tf.image.non_max_suppression),
    )
    return Calls(lambda: suppress(corners, scores, workload.options["max_output_size"]))
