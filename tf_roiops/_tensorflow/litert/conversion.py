"""The calls of LiteRT's converter and interpreter. They run in the exporter's worker process."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_roiops._tensorflow.litert import ends, int8, marks, positions, weights
from tf_roiops._tensorflow.litert.flatbuffer import File

QUANTIZATIONS = ("float16", "weights", "int8")


def convert(
    folder: str,
    outputs: dict[str, str],
    inputs: list[str],
    quantization: str | None,
    samples: list[dict[str, Any]],
) -> bytes:
    """`outputs` gives the file's name for each output of the SavedModel."""
    # TensorFlow's own quantisers would also round sizes, scales and anchors.
    file = File(bytes(tf.lite.TFLiteConverter.from_saved_model(folder).convert()))
    marked = marks.remove(file)
    if quantization == "int8":
        file = int8.quantized(file, positions.find(file, marked), samples)
    elif quantization:
        weights.shrink(file, quantization, positions.find(file, marked).predicted)
    ends.arrange(file, inputs, outputs)
    return file.contents()


def keep_outputs(contents: bytes, count: int) -> bytes:
    ends.keep_outputs(file := File(contents), count)
    return file.contents()


def load(contents: bytes) -> tuple[list[str], Callable[..., dict[str, Any]]]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=contents)
    (signature,) = interpreter.get_signature_list().values()
    runner = interpreter.get_signature_runner()
    return signature["inputs"], lambda arrays: runner(**arrays)
