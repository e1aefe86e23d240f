"""Correlation as it is written by hand in TensorFlow, a slice for each displacement, under XLA."""

import dataclasses

import tensorflow as tf

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._tensorflow import tensorflow_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op != "correlation":
        return None
    batch, height, width, _ = workload.shape
    rows, columns = workload.shifts
    padding = [[0, 0], [-rows[0], rows[-1]], [-columns[0], columns[-1]], [0, 0]]
    in_groups = batch, height, width, workload.options.get("groups", 1), -1

    def run(maps: list[tf.Tensor], features2: tf.Tensor) -> tf.Tensor:
        padded = tf.pad(features2, padding)
        corners = [(0, y - rows[0], x - columns[0], 0) for y in rows for x in columns]
        products = (maps[0] * tf.slice(padded, corner, workload.shape) for corner in corners)
        costs = [tf.reduce_mean(tf.reshape(product, in_groups), -1) for product in products]
        return tf.reshape(tf.stack(costs, -1), workload.output_shape)

    return tensorflow_calls(dataclasses.replace(workload, xla=True), inputs, run)
