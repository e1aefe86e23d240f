"""Writes a model as an ONNX file, once ONNX Runtime has computed the right results with it."""

import functools
import importlib.util
import os
from collections.abc import Sequence
from typing import Any

from tf_roiops._core import arguments
from tf_roiops._core.exporting import graphs, inputs, rules, worker
from tf_roiops._core.exporting.check import Check
from tf_roiops._core.exporting.export import Target, export
from tf_roiops._core.exporting.model import Model
from tf_roiops._core.onnx import conversion

# ONNX Runtime has no RoiAlign at 22.
_OPSETS = range(15, 22)


def export_onnx(
    model: Any,
    path: str | os.PathLike[str],
    *,
    input_signature: Sequence[Any] | None = None,
    opset: int = 20,
    example_inputs: Any = None,
    check: bool = True,
) -> dict[str, float]:
    """Writes a Keras model or a `tf.function` as an ONNX file. Needs the `onnx` extra.

    Ops become ONNX's own `RoiAlign`, `DeformConv` and `GridSample` where those give the same
    numbers, and standard ops elsewhere. Unknown sizes stay unknown. A model under a mixed policy is
    written in float32.

    Args:
        model: A Keras model, or a `tf.function`.
        path: The file to write.
        input_signature: A `tf.TensorSpec`, or a list or dict of them, for each argument. Without
            it, a Functional model's inputs or the function's own signature.
        opset: From 15 to 21. `RoiAlign` and `GridSample` need 16, and `DeformConv` 19.
        example_inputs: Inputs for the check: an array, a list in the signature's order, a dict by
            name, or several of those. Without them, the check draws its own.
        check: Whether to run the file beside TensorFlow before it is written.

    Returns:
        Each output's error, by name: the root mean square of its differences from TensorFlow, as a
        share of its standard deviation. The dict is empty without the check.

    Raises:
        ValueError: if the model does not convert, or the file fails the check. Nothing is written.

    Examples:
        >>> features, boxes = keras.Input((16, 16, 8)), keras.Input((None, 4))
        >>> pooled = tf_roiops.layers.RoIAlign(7, sampling_ratio=2)(features, boxes)
        >>> errors = export_onnx(keras.Model([features, boxes], pooled), "model.onnx")
        >>> max(errors.values()) < 1e-4
        True
    """
    if arguments.integer("opset", opset) not in _OPSETS:
        raise ValueError(f"opset must be from {_OPSETS[0]} to {_OPSETS[-1]}, got {opset}.")
    checks = arguments.flag("check", check)
    for module in "tf2onnx", "onnxruntime":
        if not importlib.util.find_spec(module):
            raise ModuleNotFoundError(f"export_onnx needs {module}: {conversion.INSTALL}")
    given = Model(model, input_signature)
    worker.start()
    trace = given.trace()
    names = trace.argument_names
    outputs = trace.output_keys or trace.result_names[: len(trace.function.outputs)]
    if len({*names, *outputs}) < len(names + outputs):
        raise ValueError(
            f"ONNX needs a name of its own for each input and output, got {names} and {outputs}. "
            "Rename one in input_signature, or in the dict that the model returns."
        )
    if example_inputs is not None:
        example_inputs = inputs.read("example_inputs", example_inputs, trace.specs, names)
    # A SavedModel allows fewer characters in a name than ONNX does.
    saved_as = [f"input_{i}" for i in range(len(names))], [f"y{i}" for i in range(len(outputs))]
    renamed = dict(zip(saved_as[0] + saved_as[1], names + outputs, strict=True))
    convert = functools.partial(conversion.convert, opset=opset, names=renamed)
    return export(
        given,
        graphs.rewritten(trace.function, [rules.sign_bit, rules.floor_division]),
        Target("ONNX Runtime", names, outputs, convert, saved_as, conversion.load),
        path,
        Check(trace.function, example_inputs) if checks else None,
    )
