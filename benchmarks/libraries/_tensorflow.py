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
    levels = len(inputs.maps)
    constants = () if workload.options.get("box_gradients") else ("boxes",)

    def feature_tensor(array: Array) -> tf.Tensor:
        return tf.cast(channels_first(array) if workload.channels_first else array, workload.dtype)

    def other_tensor(name: str, array: Array) -> tf.Tensor:
        moved = workload.channels_first and name in ("offsets", "mask", "weights")
        return tf.constant(channels_first(array) if moved else array)

    def read(tensor: tf.Tensor) -> Array:
        return channels_last(tensor.numpy()) if workload.channels_first else np.asarray(tensor)

    # Tensors are arguments, and every gradient is returned, so no graph can fold or prune work.
    def forward(*tensors: tf.Tensor) -> tf.Tensor:
        others = zip(inputs.others, tensors[levels:], strict=True)
        return function(list(tensors[:levels]), **dict(others))

    def step(upstream: tf.Tensor, *tensors: tf.Tensor) -> Any:
        names = ["features"] * levels + list(inputs.others)
        trained = [x for name, x in zip(names, tensors, strict=True) if name not in constants]
        with tf.GradientTape() as tape:
            tape.watch(trained)
            output = forward(*tensors)
        return tape.gradient(output, trained, upstream), output

    run_forward = forward if workload.eager else tf.function(forward, jit_compile=workload.xla)
    run_step = step if workload.eager else tf.function(step, jit_compile=workload.xla)
    tensors = [
        *map(feature_tensor, inputs.maps),
        *(other_tensor(*item) for item in inputs.others.items()),
    ]
    upstream = feature_tensor(inputs.upstream)
    # TensorFlow keeps its scratch copies of those arrays until it next converts one. Freed during a
    # measurement, they would hide as much of the peak.
    tf.constant(np.zeros(1)).numpy()
    return Calls(
        lambda: run_forward(*tensors),
        (lambda: run_step(upstream, *tensors)[0][0]) if inputs.upstream.size else None,
        read,
    )
