"""TensorFlow's own suppression."""

import tensorflow as tf

from benchmarks.inputs import Inputs, padded_indices
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op not in ("nms", "select_detections"):
        return None
    boxes, scores = map(tf.constant, (inputs.maps[0], inputs.others["scores"]))
    most = workload.output_shape[-1]
    if workload.op == "nms":
        suppress = tf.function(tf.image.non_max_suppression)
        return Calls(
            lambda: suppress(boxes, scores, most), read=lambda kept: padded_indices(kept, most)
        )
    # XLA cannot compile this op, so it runs as it is for the XLA workload too.
    select, boxes = tf.function(tf.image.combined_non_max_suppression), boxes[:, :, None]
    return Calls(
        lambda: select(boxes, scores, most, most, 0.5, 0.05, clip_boxes=False),
        read=lambda found: found.nmsed_scores.numpy(),
    )
