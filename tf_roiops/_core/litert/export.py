"""Writes a model as a LiteRT file, once LiteRT has loaded it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._core.exported import as_function
from tf_roiops._core.litert.positions import spare_positions
from tf_roiops._core.portable import native_ops_in, portable

_CURE = (
    "If it computes in float16, bfloat16 or float64, build it again in float32 and copy its "
    "weights. Otherwise replace the op that is named."
)


def export_litert(
    model: Any,
    path: str | os.PathLike[str],
    *,
    input_signature: Sequence[Any] | None = None,
    representative_dataset: Iterable[Any] | Callable[[], Iterable[Any]] | None = None,
) -> None:
    """Writes a Keras model or a `tf.function` as a LiteRT file. Needs the `litert` extra.

    The file uses only LiteRT's built-in ops. Unknown sizes stay unknown.

    Args:
        model: A Keras model, or a `tf.function`.
        path: The file to write.
        input_signature: As for `export_onnx`.
        representative_dataset: Typical inputs, or a function that yields them: each an array, a
            list in the signature's order, or a dict by name. With it, features and weights become
            int8. Boxes, offsets, grids and their arithmetic stay float32, as do the file's inputs
            and outputs.

    Raises:
        ValueError: if LiteRT could not convert or load the model. Nothing is written.
    """
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "export_litert needs LiteRT: pip install ai-edge-litert"
        ) from error
    function, signature = as_function(model, input_signature)
    specs = tf.nest.flatten(signature)
    names = [re.sub(r"\W", "_", x.name or f"input_{i}") for i, x in enumerate(specs)]
    samples = None
    if representative_dataset is not None:
        samples = list(_samples(representative_dataset, signature, names))
        if not samples:
            raise ValueError("representative_dataset is empty. Give some typical inputs, or None.")

    flat = tf.function(
        lambda *tensors: function(*tf.nest.pack_sequence_as(signature, tensors)), autograph=False
    )
    with portable():
        concrete = flat.get_concrete_function(
            *(tf.TensorSpec(x.shape, x.dtype, name) for x, name in zip(specs, names, strict=True))
        )
    if native := native_ops_in(concrete.graph.as_graph_def()):
        raise ValueError(
            f"LiteRT cannot run {native}, which a concrete function or a loaded SavedModel holds. "
            "Export from the model's Python code or .keras file."
        )
    owner = tf.Module()
    owner.held = list(concrete.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], owner)
    try:
        contents = converter.convert() if samples is None else _quantized(converter, samples)
        Interpreter(model_content=contents)
    except Exception as error:
        # The converter's message is pages long, and stays in the traceback.
        unknown = sorted(set(re.findall(r"'(tfl?\.\w+)' op", str(error))))
        reason = f"It fails at {', '.join(unknown)}." if unknown else str(error)[:500]
        raise ValueError(
            f"LiteRT cannot run this model, so nothing was written. {reason} {_CURE}"
        ) from error
    Path(path).write_bytes(contents)


def _samples(dataset: Any, signature: Sequence[Any], names: list[str]) -> Iterator[dict[str, Any]]:
    """Names each array, since the converter puts its inputs in an order of its own."""
    specs = tf.nest.flatten(signature)
    for sample in dataset() if callable(dataset) else dataset:
        if isinstance(sample, Mapping) and sample.keys() == set(names):
            arrays = [np.asarray(sample[name]) for name in names]
        else:
            arrays = [np.asarray(x) for x in tf.nest.flatten(sample)]
        if len(arrays) != len(specs) or not all(
            spec.shape.is_compatible_with(x.shape) for spec, x in zip(specs, arrays, strict=True)
        ):
            wanted = ", ".join(f"{name} {x.shape}" for name, x in zip(names, specs, strict=True))
            raise ValueError(
                f"Each item of representative_dataset must hold {wanted}, with the batch axis and "
                f"no labels, got shapes {[x.shape for x in arrays]}."
            )
        yield {
            name: x.astype(spec.dtype.as_numpy_dtype)
            for name, spec, x in zip(names, specs, arrays, strict=True)
        }


def _quantized(converter: Any, samples: list[dict[str, Any]]) -> bytes:
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: samples
    # The debugger is the one public way to leave chosen nodes in float.
    debugger = tf.lite.experimental.QuantizationDebugger(converter=converter)
    debugger.calibrated_model, spared = spare_positions(debugger.calibrated_model)
    debugger.options.denylisted_nodes = spared
    return bytes(debugger.get_nondebug_quantized_model())
