"""The calls of LiteRT's converter and interpreter. They run in the exporter's worker process."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_roiops._core.litert import int8, positions, weights
from tf_roiops._core.litert.flatbuffer import File

QUANTIZATIONS = ("float16", "weights", "int8")


def convert(folder: str, quantization: str | None, samples: list[dict[str, Any]]) -> bytes:
    contents = bytes(tf.lite.TFLiteConverter.from_saved_model(folder).convert())
    if quantization is None:
        return contents
    # TensorFlow's own conversions would also round sizes, scales and anchors.
    file = File(contents)
    found = positions.find(file)
    if quantization == "int8":
        return int8.quantized(file, found, samples)
    weights.shrink(file, quantization, found.predicted)
    return file.contents()


def load(contents: bytes) -> tuple[list[str], Callable[..., dict[str, Any]]]:
    from ai_edge_litert.interpreter import Interpreter

    (signature,) = Interpreter(model_content=contents).get_signature_list().values()
    # An interpreter for each run, since a model may keep state.
    return (
        signature["inputs"],
        lambda arrays: Interpreter(model_content=contents).get_signature_runner()(**arrays),
    )
