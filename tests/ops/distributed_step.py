"""Saves one step's gradients under a distribution strategy, which needs a process of its own.

Usage: distributed_step.py RESULT.npz [WORKER_INDEX WORKER_ADDRESS...]
"""

import json
import os
import sys

import numpy as np
import tensorflow as tf

import tf_roiops
from tests.support import models

BATCH = 4


def gradients(model, images, boxes):
    """Returns this part of the global batch's share of the gradients of the mean loss."""
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model([images, boxes]) ** 2) / BATCH
    return tape.gradient(loss, model.trainable_variables)


def make_strategy(workers):
    if not workers:
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    task = {"type": "worker", "index": int(workers[0])}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": workers[1:]}, "task": task})
    return tf.distribute.MultiWorkerMirroredStrategy()


def main(result, *workers):
    strategy = make_strategy(workers)
    assert strategy.num_replicas_in_sync == 2
    with strategy.scope():
        model = models.detector()
    shares = strategy.experimental_distribute_values_from_function(
        lambda replica: [
            tf.constant(np.split(array, 2)[replica.replica_id_in_sync_group])
            for array in models.inputs(BATCH)
        ]
    )

    @tf.function(autograph=False)
    def step(shares):
        parts = strategy.run(lambda share: gradients(model, *share), (shares,))
        return [strategy.reduce("sum", part, axis=None) for part in parts]

    np.savez(result, *step(shares))
    if not workers:
        pool = tf.function(lambda x: strategy.run(tf_roiops.roi_pool, (x, [[0, 0, 1, 1]], 1)))
        with tf_roiops.portable():
            graph = pool.get_concrete_function(tf.TensorSpec([1, 2, 2, 1])).graph
        print("native" if b"Roiops" in graph.as_graph_def().SerializeToString() else "portable")


if __name__ == "__main__":
    main(*sys.argv[1:])
