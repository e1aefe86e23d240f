"""How RoIAlign is imitated in plain TensorFlow: crop one pixel for each sample, then average."""

import tensorflow as tf

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._tensorflow import tensorflow_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    options = workload.options
    if workload.op != "roi_align" or not options["sampling_ratio"]:
        return None
    ratio = options["sampling_ratio"]
    samples = options["output_size"] * ratio
    last_pixel = tf.constant(inputs.maps[0].shape[1:3], tf.float32) - 1

    def run(maps: list[tf.Tensor], boxes: tf.Tensor) -> tf.Tensor:
        corners = tf.gather(boxes, [2, 1, 4, 3], axis=1) * options["spatial_scale"]
        start, end = tf.split(corners - (0.5 if options["aligned"] else 0), 2, axis=1)
        inset = (end - start) / (2 * samples)
        outermost = tf.concat([(start + inset) / last_pixel, (end - inset) / last_pixel], 1)
        images = tf.cast(boxes[:, 0], tf.int32)
        crops = tf.image.crop_and_resize(maps[0], outermost, images, [samples, samples])
        return tf.nn.avg_pool2d(crops, ratio, ratio, "VALID")

    calls = tensorflow_calls(workload, inputs, run)
    calls.caveat = "gives 0 beyond the outermost pixel centres"
    return calls
