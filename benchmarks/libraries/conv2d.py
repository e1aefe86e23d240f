"""The floor of a deformable convolution or a correlation: a convolution with as many products."""

import dataclasses

import numpy as np
import tensorflow as tf

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._tensorflow import tensorflow_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op == "correlation":
        return _pointwise(workload, inputs)
    if workload.op != "deform_conv2d":
        return None
    stride, channels = workload.options["strides"], workload.shape[3]
    strides = [1, stride, stride, 1]

    def run(maps: list[tf.Tensor], filters: tf.Tensor) -> tf.Tensor:
        if workload.groups == channels:
            filters = tf.reshape(filters, [3, 3, channels, -1])
            return tf.nn.depthwise_conv2d(maps[0], filters, strides, "SAME")
        return tf.nn.conv2d(maps[0], filters, strides, "SAME")

    plain = dataclasses.replace(inputs, others={"filters": inputs.others["filters"]})
    calls = tensorflow_calls(workload, plain, run)
    # Not every TensorFlow has a CPU kernel for the gradient of a grouped convolution.
    return Calls(calls.forward, None if 1 < workload.groups < channels else calls.step)


def _pointwise(workload: Workload, inputs: Inputs) -> Calls:
    """It has an output for each displacement, and so fewer than a correlation that has groups."""
    rows, columns = map(len, workload.shifts)
    filters = np.resize(inputs.others["features2"], (1, 1, workload.shape[3], rows * columns))
    plain = Inputs(inputs.maps, {"filters": filters}, inputs.upstream[..., : rows * columns])
    calls = tensorflow_calls(
        workload, plain, lambda maps, filters: tf.nn.conv2d(maps[0], filters, 1, "SAME")
    )
    return Calls(calls.forward, calls.step)
