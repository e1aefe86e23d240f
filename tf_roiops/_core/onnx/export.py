"""Writes a model as an ONNX file, once ONNX Runtime has loaded it."""

import contextvars
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tf_roiops._core import arguments
from tf_roiops._core.exported import as_function

# ONNX Runtime has no RoiAlign at 22.
_OPSETS = range(15, 22)
# tf2onnx stops here. The nodes that it writes mean the same in the later ones.
_NEWEST_CONVERTED = 18
# The opset that the file will state, while tf2onnx works on an earlier one.
FINAL_OPSET: contextvars.ContextVar[int | None] = contextvars.ContextVar("opset", default=None)


def export_onnx(
    model: Any,
    path: str | os.PathLike[str],
    *,
    input_signature: Sequence[Any] | None = None,
    opset: int = 20,
) -> None:
    """Writes a Keras model or a `tf.function` as an ONNX file. Needs the `onnx` extra.

    Ops become ONNX's own `RoiAlign`, `DeformConv` and `GridSample` where those give the same
    numbers, and standard ops elsewhere. Unknown sizes stay unknown.

    Args:
        model: A Keras model, or a `tf.function`.
        path: The file to write.
        input_signature: A `tf.TensorSpec`, or a list or dict of them, for each argument. Without
            it, a Functional model's inputs or the function's own signature.
        opset: From 15 to 21. `RoiAlign` and `GridSample` need 16, and `DeformConv` 19.

    Raises:
        ValueError: if ONNX Runtime could not load the result. Nothing is written.
    """
    if arguments.integer("opset", opset) not in _OPSETS:
        raise ValueError(f"opset must be from {_OPSETS[0]} to {_OPSETS[-1]}, got {opset}.")
    try:
        import onnx
        import onnxruntime
        import tf2onnx
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"export_onnx needs {error.name}: pip install tf2onnx onnxruntime"
        ) from error
    function, signature = as_function(model, input_signature)
    token = FINAL_OPSET.set(opset)
    try:
        converted, _ = tf2onnx.convert.from_function(
            function, signature, opset=min(opset, _NEWEST_CONVERTED)
        )
    finally:
        FINAL_OPSET.reset(token)
    next(x for x in converted.opset_import if not x.domain).version = opset
    converted.ir_version = onnx.helper.find_min_ir_version_for(converted.opset_import)
    contents = converted.SerializeToString()
    # tf2onnx only logs what it fails to convert.
    try:
        onnxruntime.InferenceSession(contents, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise ValueError(
            f"ONNX Runtime cannot load this model, so nothing was written: {error} If it computes "
            "in bfloat16 or float64, build it again in float32 and copy its weights. If a tensor "
            "has an unknown rank, state it with tf.ensure_shape. Otherwise replace the op that is "
            "named."
        ) from error
    Path(path).write_bytes(contents)
