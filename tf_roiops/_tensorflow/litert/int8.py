"""Calibrates a LiteRT model and makes it int8, all but the arithmetic of positions."""

from typing import Any

from tf_roiops._tensorflow.litert.flatbuffer import LAYERS, File
from tf_roiops._tensorflow.litert.positions import Positions

_COMPARISONS = ("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "EQUAL", "NOT_EQUAL")


def quantized(file: File, positions: Positions, samples: list[dict[str, Any]]) -> File:
    # The converter's own two steps. It offers no way to edit the model between them.
    from tensorflow.lite.python.convert import mlir_quantize

    calibrated = _calibrated(file, samples)
    # Excluding a node by name is not enough: a tensor that has a range is still rounded.
    for tensor in positions.exact:
        calibrated.tensor(tensor).quantization = None
    # A comparison gives no floats, but would round what it reads after a sigmoid or a softmax.
    readers = [op for op in file.ops() if op.kind not in LAYERS and positions.exact & {*op.inputs}]
    # In int8 it would also round the threshold.
    readers += (op for op in file.ops() if op.kind in _COMPARISONS)
    results = positions.computed_in_float | {x for op in readers for x in op.outputs}
    # The converter joins the names of merged ops with ";", and the quantiser may not match those.
    for tensor in map(calibrated.tensor, results):
        tensor.name = tensor.name.replace(b";", b"+")
    spared = sorted({calibrated.tensor(x).name.decode() for x in results})
    return File(bytes(mlir_quantize(calibrated.contents(), denylisted_nodes=spared)))


def _calibrated(file: File, samples: list[dict[str, Any]]) -> File:
    from tensorflow.lite.python.optimize import calibrator

    _use_every_result(file)
    contents = calibrator.add_intermediate_tensors(file.contents())
    return File(calibrator.Calibrator(contents).calibrate(lambda: samples))


def _use_every_result(file: File) -> None:
    """LiteRT gives a loop's unused results no memory, and the calibrator crashes reading them.

    Each gets an op that asks for its rank. The quantiser drops those again.
    """
    used = {x for op in file.ops() for x in op.inputs}
    for op in file.ops():
        for tensor in op.outputs if op.kind in ("WHILE", "IF") else []:
            if tensor not in used:
                rank = file.schema.TensorT()
                rank.name, rank.type, rank.shape = b"unused", file.schema.TensorType.INT32, []
                reader = file.new_op("RANK", 1, tensor, file.add_tensor(tensor[0], rank))
                file.model.subgraphs[tensor[0]].operators.append(reader)
