"""TensorFlow's own suppression and resizing."""

import tensorflow as tf

from benchmarks.inputs import Inputs, padded_indices
from benchmarks.libraries import Calls
from benchmarks.libraries._tensorflow import tensorflow_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op == "interpolate":
        return _resizing(workload, inputs) if len(workload.shape) == 4 else None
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


def _resizing(workload: Workload, inputs: Inputs) -> Calls:
    options = workload.options
    rule = {"method": options["mode"], "antialias": "antialias" in options}
    calls = tensorflow_calls(
        workload, inputs, lambda maps: tf.image.resize(maps[0], options["size"], **rule)
    )
    if options["mode"] == "bicubic" or "align_corners" in options:
        calls.caveat = "has other weights"
    return calls
