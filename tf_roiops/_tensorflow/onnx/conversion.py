"""The calls of tf2onnx and ONNX Runtime. They run in the exporter's worker process."""

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tf_roiops._tensorflow.onnx import nodes

# As in the `onnx` extra. The handlers call private parts of tf2onnx, and a later onnx needs a
# protobuf that TensorFlow 2.19 refuses.
INSTALL = "pip install 'tf2onnx==1.17.*' 'onnx<1.23' onnxruntime"
# tf2onnx stops here. The nodes that it writes mean the same in the later ones.
_NEWEST_CONVERTED = 18
# The first may give a result an axis too many, and mishandles empty ones. The second turns a
# maximum or a mean into a pooling, which fails when there are no boxes.
_FAULTY_OPTIMIZERS = ("reshape_optimizer", "global_pool_optimizer")


def convert(
    folder: str, output_names: dict[str, str], input_names: dict[str, str], opset: int
) -> bytes:
    """The dicts give the file's name for each output and input of the SavedModel."""
    import onnx
    from tf2onnx import tf_loader

    saved, names = tf.saved_model.load(folder), input_names | output_names
    function = saved.signatures["serving_default"]
    ends = {x.op.name: x.name for x in function.inputs}
    inputs = [ends[x] for x in names if x in function.structured_input_signature[1]]
    results = (x.name for x in function.outputs)
    ends |= zip(sorted(function.structured_outputs), results, strict=False)
    outputs = [ends[x] for x in names if x in function.structured_outputs]
    frozen = tf_loader.from_function(function, inputs, outputs)
    renamed = {ends[old]: new for old, new in names.items()}
    try:
        model = _converted(frozen, inputs, outputs, renamed, opset, can_undo=False)
    except Exception:
        # To undo a failed optimiser, tf2onnx copies the graph before each, which is slow.
        model = _converted(frozen, inputs, outputs, renamed, opset, can_undo=True)
    _copy_what_loops_pass_on(model.graph)
    next(x for x in model.opset_import if not x.domain).version = opset
    model.ir_version = onnx.helper.find_min_ir_version_for(model.opset_import)
    return bytes(model.SerializeToString())


def _converted(
    frozen: Any,
    inputs: list[str],
    outputs: list[str],
    names: dict[str, str],
    opset: int,
    can_undo: bool,
) -> Any:
    from tf2onnx import optimizer, tfonnx

    with tf.Graph().as_default() as imported, nodes.for_opset(opset):
        tf.import_graph_def(frozen, name="")
        graph = tfonnx.process_tf_graph(
            imported,
            continue_on_error=True,
            opset=min(opset, _NEWEST_CONVERTED),
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=names,
        )
        passes = {
            k: x for k, x in optimizer._get_optimizers().items() if k not in _FAULTY_OPTIMIZERS
        }
        return optimizer.optimize_graph(graph, can_undo, passes).make_model("tf_roiops")


def _copy_what_loops_pass_on(graph: Any) -> None:
    """OpenVINO refuses a loop whose body gives one of its inputs as an output."""
    for node in graph.node:
        for body in (x.g for x in node.attribute if x.HasField("g")):
            _copy_what_loops_pass_on(body)
            inputs = {x.name for x in body.input}
            for index, output in enumerate(body.output):
                if output.name in inputs:
                    source, output.name = output.name, f"{output.name}_passed_on_{index}"
                    body.node.add(op_type="Identity", input=[source], output=[output.name])


def keep_outputs(contents: bytes, count: int) -> bytes:
    import onnx

    model = onnx.load_from_string(contents)
    graph = model.graph
    del graph.output[count:]
    needed = {x.name for x in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[index].output):
            needed.update(_read_by(graph.node[index]))
        else:
            del graph.node[index]
    for listed in graph.initializer, graph.value_info:
        for index in reversed(range(len(listed))):
            if listed[index].name not in needed:
                del listed[index]
    return bytes(model.SerializeToString())


def _read_by(node: Any) -> Iterator[str]:
    """A loop's body may read any tensor of the graph around it."""
    yield from node.input
    for body in (x.g for x in node.attribute if x.HasField("g")):
        yield from (x.name for x in body.output)
        for inner in body.node:
            yield from _read_by(inner)


def load(contents: bytes) -> tuple[list[str], Callable[..., dict[str, Any]]]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(contents, providers=["CPUExecutionProvider"])
    outputs = [x.name for x in session.get_outputs()]
    return (
        [x.name for x in session.get_inputs()],
        lambda arrays: dict(zip(outputs, session.run(None, arrays), strict=True)),
    )
