"""The file that `export_litert` writes, in LiteRT's interpreter. Forward only."""

import tempfile
from pathlib import Path

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import tf_roiops
from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls, threads
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls:
    arrays = {f"map_{i}": x for i, x in enumerate(inputs.maps)} | inputs.others
    levels, op = len(inputs.maps), getattr(tf_roiops, workload.op)

    def run(*tensors: tf.Tensor) -> tf.Tensor:
        others = dict(zip(inputs.others, tensors[levels:], strict=True))
        return op(tensors[:levels] if levels > 1 else tensors[0], **others, **workload.options)

    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in arrays.items()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        function = tf.function(run, input_signature=specs, autograph=False)
        tf_roiops.export_litert(function, path, check=False)  # The report compares the results.
        interpreter = Interpreter(model_content=path.read_bytes(), num_threads=threads())
    runner = interpreter.get_signature_runner()
    indices = {name: x["index"] for name, x in runner.get_input_details().items()}
    output = runner.get_output_details()["output_0"]["index"]
    del runner  # The interpreter refuses to run while a runner refers to it.
    interpreter.allocate_tensors()
    for name, array in arrays.items():
        interpreter.set_tensor(indices[name], array)
    return Calls(interpreter.invoke, read=lambda _: interpreter.get_tensor(output))
