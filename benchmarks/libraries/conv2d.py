"""The floor of a deformable convolution: an ordinary one of the same shape."""

import dataclasses

import tensorflow as tf

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._tensorflow import tensorflow_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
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
