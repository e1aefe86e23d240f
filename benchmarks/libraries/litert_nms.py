"""LiteRT's own suppression, as detectors use it: on each box's best class, moved apart by class."""

import tensorflow as tf

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._litert import litert_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op != "select_detections":
        return None
    boxes, scores = inputs.maps[0][0], inputs.others["scores"][0]

    @tf.function(autograph=False)
    def suppress(boxes: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        shifts = tf.cast(tf.argmax(scores, 1), tf.float32)[:, None] * 2 * workload.image_side
        most, best = workload.output_shape[-1], tf.reduce_max(scores, 1)
        return tf.image.non_max_suppression_with_scores(boxes + shifts, best, most, 0.5, 0.05)[0]

    traced = suppress.get_concrete_function(tf.TensorSpec(boxes.shape), tf.TensorSpec(scores.shape))
    contents = tf.lite.TFLiteConverter.from_concrete_functions([traced]).convert()
    return Calls(litert_calls(contents, [boxes, scores]).forward)
