"""Stores the weights of a LiteRT model's layers in float16 or int8."""

import copy
from typing import Any

import numpy as np

from tf_roiops._tensorflow.litert.flatbuffer import LAYERS, File, Tensor

# The scales of fewer int8 weights would take as much room as they save.
_FEWEST_IN_INT8 = 256
# The first version of DEQUANTIZE that reads float16, and int8 with a scale for each channel.
_VERSIONS = {"float16": 3, "weights": 5}


def shrink(file: File, quantization: str, positions: set[Tensor]) -> None:
    """Leaves alone the layers that predict `positions`. A runtime widens the rest as it loads."""
    schema, model = file.schema, file.model
    channel_axes: dict[Tensor, int] = {}
    exact = set(positions)
    for op in file.ops():
        for place, tensor in enumerate(op.inputs):
            if op.kind in LAYERS and place == 1 and op.outputs[0] not in positions:
                channels_first = op.kind in ("CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
                channel_axes[tensor] = 0 if channels_first else -1
            else:
                exact.add(tensor)

    for tensor, axis in channel_axes.items():
        values = file.constant(tensor)
        if values is None or tensor in exact:
            continue
        wide = file.tensor(tensor)
        narrow = copy.copy(wide)
        if quantization == "float16" and np.abs(values).max(initial=0) <= np.finfo(np.float16).max:
            narrow.type, stored = schema.TensorType.FLOAT16, values.astype(np.float16)
        elif quantization == "weights" and values.size >= _FEWEST_IN_INT8:
            narrow.type = schema.TensorType.INT8
            narrow.quantization, stored = _in_int8(schema, values, axis % values.ndim)
        else:
            continue
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(stored.tobytes(), np.uint8)
        narrow.name, narrow.buffer, wide.buffer = wide.name + b"_stored", len(model.buffers), 0
        model.buffers.append(buffer)
        source = file.add_tensor(tensor[0], narrow)
        widen = file.new_op("DEQUANTIZE", _VERSIONS[quantization], source, tensor)
        model.subgraphs[tensor[0]].operators.insert(0, widen)


def _in_int8(schema: Any, values: np.ndarray, axis: int) -> tuple[Any, np.ndarray]:
    others = tuple(x for x in range(values.ndim) if x != axis)
    largest = np.abs(values).max(others, keepdims=True)
    scales = np.where(largest > 1e-30, largest, 1) / 127
    parameters = schema.QuantizationParametersT()
    parameters.scale, parameters.quantizedDimension = scales.ravel(), axis
    parameters.zeroPoint = np.zeros(scales.size, np.int64)
    return parameters, np.round(values / scales).astype(np.int8)
