"""A workload as a file that one of our exporters writes."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

import tf_roiops
from benchmarks.inputs import Array, Inputs
from benchmarks.workloads import Workload


def exported(
    export: Callable[..., Any], workload: Workload, inputs: Inputs
) -> tuple[bytes, dict[str, Array]]:
    """Returns the file, whose last output is the one to compare, and its inputs by name."""
    arrays = {f"map_{i}": x for i, x in enumerate(inputs.maps)} | inputs.others
    levels, op = len(inputs.maps), getattr(tf_roiops, workload.op)

    def run(*tensors: tf.Tensor) -> Any:
        others = dict(zip(inputs.others, tensors[levels:], strict=True))
        return op(tensors[:levels] if levels > 1 else tensors[0], **others, **workload.options)

    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in arrays.items()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        function = tf.function(run, input_signature=specs, autograph=False)
        export(function, path, check=False)  # The report compares the results.
        return path.read_bytes(), arrays
