"""Writes a model as a LiteRT file, once LiteRT has computed the right results with it."""

import functools
import importlib.util
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tf_roiops._core import arguments
from tf_roiops._core.exporting import graphs, inputs, rules, worker
from tf_roiops._core.exporting.check import Check
from tf_roiops._core.exporting.export import Target, export
from tf_roiops._core.exporting.model import Model
from tf_roiops._core.litert import conversion, positions
from tf_roiops._core.portable import native_ops_in, portable
from tf_roiops._core.twins import FOR_LITERT

# Of a representative dataset, the check takes about this many items.
_MOST_CHECKED = 8


def export_litert(
    model: Any,
    path: str | os.PathLike[str],
    *,
    input_signature: Sequence[Any] | None = None,
    representative_dataset: Iterable[Any] | Callable[[], Iterable[Any]] | None = None,
    quantization: str | None = None,
    example_inputs: Any = None,
    check: bool = True,
) -> dict[str, float]:
    """Writes a Keras model or a `tf.function` as a LiteRT file. Needs the `litert` extra.

    The file uses only LiteRT's built-in ops. Unknown sizes stay unknown. A model under a mixed
    policy is written in float32. Under any quantization, boxes, offsets, grids and their arithmetic
    stay float32, as do the file's inputs and outputs.

    Args:
        model: A Keras model, or a `tf.function`.
        path: The file to write.
        input_signature: As for `export_onnx`.
        representative_dataset: Typical inputs, or a function that yields them: each an array, a
            list in the signature's order, or a dict by name. "int8" is calibrated on them, and is
            the default if they are given.
        quantization: "float16" or "weights" stores the layers' weights in float16 or int8, and
            computes in float32. "int8" also computes in int8.
        example_inputs: Inputs for the check, as for `export_onnx`. Without them, it takes some of
            the representative data, or else draws its own.
        check: Whether to run the file beside TensorFlow before it is written.

    Returns:
        Each output's error, as for `export_onnx`.

    Raises:
        ValueError: if the model does not convert, or the file fails the check. Nothing is written.

    Examples:
        >>> features, boxes = keras.Input((16, 16, 8)), keras.Input((None, 4))
        >>> pooled = tf_roiops.layers.RoIAlign(7, sampling_ratio=2)(features, boxes)
        >>> errors = export_litert(keras.Model([features, boxes], pooled), "model.tflite")
        >>> max(errors.values()) < 1e-4
        True
    """
    checks = arguments.flag("check", check)
    if quantization is not None:
        quantization = arguments.choice("quantization", quantization, conversion.QUANTIZATIONS)
    elif representative_dataset is not None:
        quantization = "int8"
    if not importlib.util.find_spec("ai_edge_litert"):
        raise ModuleNotFoundError("export_litert needs LiteRT: pip install ai-edge-litert")
    given = Model(model, input_signature)
    worker.start()
    token = FOR_LITERT.set(True)
    try:
        with portable():
            trace = given.trace()
    finally:
        FOR_LITERT.reset(token)
    if native := native_ops_in(trace.function.graph.as_graph_def()):
        raise ValueError(
            f"LiteRT cannot run {native}, which a concrete function or a loaded SavedModel holds. "
            "Export from the model's Python code or .keras file."
        )
    names = [re.sub(r"\W", "_", x.name or f"input_{i}") for i, x in enumerate(given.specs)]
    outputs = trace.output_keys or [f"output_{i}" for i in range(len(trace.function.outputs))]

    typical, examples = [], None
    if representative_dataset is not None:
        typical = inputs.read("representative_dataset", representative_dataset, trace.specs, names)
        examples = typical[:: -(-len(typical) // _MOST_CHECKED)]
    elif quantization == "int8":
        raise ValueError(
            'quantization="int8" needs a representative_dataset to calibrate on. Give some typical '
            'inputs, or use "weights", which needs none.'
        )
    if example_inputs is not None:
        examples = inputs.read("example_inputs", example_inputs, trace.specs, names)

    samples = [dict(zip(names, x, strict=True)) for x in typical if quantization == "int8"]
    convert = functools.partial(conversion.convert, quantization=quantization, samples=samples)
    sign_bit = functools.partial(rules.sign_bit, has_negative_zero=quantization != "int8")
    rewrites: list[graphs.Rule] = [sign_bit, rules.new_axes]
    if quantization:
        rewrites.append(positions.keep_marks)
    is_rounded = quantization is not None
    return export(
        given,
        graphs.rewritten(trace.function, rewrites),
        Target("LiteRT", names, outputs, convert, (names, outputs), conversion.load, is_rounded),
        path,
        Check(given.trace().function, examples) if checks else None,
    )
