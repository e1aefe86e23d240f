"""Correlation as it is written by hand in TensorFlow, a slice for each displacement, under XLA."""

import dataclasses

import tensorflow as tf

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._tensorflow import tensorflow_calls
from benchmarks.workloads import Workload

# XLA takes many minutes to compile the gradient of several hundred slices.
_MOST_SLICES = 128


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op != "correlation":
        return None
    batch, height, width, _ = workload.shape
    rows, columns = workload.shifts
    padding = [[0, 0], [-rows[0], rows[-1]], [-columns[0], columns[-1]], [0, 0]]
    in_groups = batch, height, width, workload.options.get("groups", 1), -1

    def costs(first: tf.Tensor, padded: tf.Tensor, shifts: range) -> tf.Tensor:
        corners = [(0, y - shifts[0], x - columns[0], 0) for y in shifts for x in columns]
        products = (first * tf.slice(padded, corner, workload.shape) for corner in corners)
        return tf.stack([tf.reduce_mean(tf.reshape(x, in_groups), -1) for x in products], -1)

    def whole(maps: list[tf.Tensor], features2: tf.Tensor) -> tf.Tensor:
        return tf.reshape(costs(maps[0], tf.pad(features2, padding), rows), workload.output_shape)

    calls = tensorflow_calls(dataclasses.replace(workload, xla=True), inputs, whole)
    if len(rows) * len(columns) <= _MOST_SLICES:
        return calls
    one_row = tf.function(lambda first, band: costs(first, band, range(1)), jit_compile=True)

    def by_rows(maps: list[tf.Tensor], features2: tf.Tensor) -> tf.Tensor:
        padded = tf.pad(features2, padding)
        parts = [one_row(maps[0], padded[:, y - rows[0] : y - rows[0] + height]) for y in rows]
        return tf.reshape(tf.concat(parts, -1), workload.output_shape)

    return dataclasses.replace(calls, step=tensorflow_calls(workload, inputs, by_rows).step)
