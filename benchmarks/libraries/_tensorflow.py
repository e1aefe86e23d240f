"""Makes `Calls` of a TensorFlow function."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.inputs import Array, Inputs, channels_first, channels_last
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def tensorflow_calls(workload: Workload, inputs: Inputs, function: Callable[..., Any]) -> Calls:
    """`function` takes the list of maps, and the other tensors by name."""

    def feature_tensor(array: Array) -> tf.Tensor:
        return tf.cast(channels_first(array) if workload.channels_first else array, workload.dtype)

    def read(tensor: tf.Tensor) -> Array:
        return channels_last(tensor.numpy()) if workload.channels_first else np.asarray(tensor)

    # Tensors are arguments, and every gradient is returned, so no graph can fold or prune work.
    def forward(maps: list[tf.Tensor], others: dict[str, tf.Tensor]) -> tf.Tensor:
        return function(maps, **others)

    def step(maps: list[tf.Tensor], others: dict[str, tf.Tensor], upstream: tf.Tensor) -> Any:
        trained = [*maps, *(tensor for name, tensor in others.items() if name != "boxes")]
        with tf.GradientTape() as tape:
            tape.watch(trained)
            output = function(maps, **others)
        return tape.gradient(output, trained, upstream), output

    run_forward = forward if workload.eager else tf.function(forward, jit_compile=workload.xla)
    run_step = step if workload.eager else tf.function(step, jit_compile=workload.xla)
    maps, upstream = list(map(feature_tensor, inputs.maps)), feature_tensor(inputs.upstream)
    others = {name: tf.constant(array) for name, array in inputs.others.items()}
    # TensorFlow keeps its scratch copies of those arrays until it next converts one. Freed during a
    # measurement, they would hide as much of the peak.
    tf.constant(np.zeros(1)).numpy()
    return Calls(
        lambda: run_forward(maps, others), lambda: run_step(maps, others, upstream)[0][0], read
    )
