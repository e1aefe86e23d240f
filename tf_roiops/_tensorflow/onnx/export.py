"""Writes a model as an ONNX file, once ONNX Runtime has computed the right results with it."""

import functools
import importlib.util
import os
from collections.abc import Sequence
from typing import Any

from tf_roiops._core import arguments
from tf_roiops._tensorflow.exporting import graphs, inputs, progress, rules, worker
from tf_roiops._tensorflow.exporting.export import Export, Target, read_max_error
from tf_roiops._tensorflow.exporting.model import Model, Trace, distinct
from tf_roiops._tensorflow.onnx import conversion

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
    max_error: float | None = None,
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
        max_error: The largest error that the check accepts. By default, no value of a float32 file
            may be off by more than 0.2% of its tensor's standard deviation.

    Returns:
        Each output's error, by name: the root mean square of its differences from TensorFlow, as a
        share of its standard deviation. After top-k or suppression, it is at least the error of the
        values that were chosen from. The dict is empty without the check.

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
    checks, max_error = arguments.flag("check", check), read_max_error(max_error)
    for module in "tf2onnx", "onnxruntime":
        if not importlib.util.find_spec(module):
            raise ModuleNotFoundError(f"export_onnx needs {module}: {conversion.INSTALL}")
    given = Model(model, input_signature)
    worker.start()
    with progress.stages() as stage:
        trace = given.trace()
        export = Export(trace, _target(trace, opset), stage)
        examples = inputs.read("example_inputs", example_inputs, trace.specs, trace.argument_names)
        return export.write(path, examples, max_error) if checks else export.write_unchecked(path)


def _target(trace: Trace, opset: int) -> Target:
    names = trace.argument_names
    if len(set(names)) < len(names):
        raise ValueError(
            f"ONNX needs a name of its own for each input, got {names}. Rename one in "
            "input_signature."
        )
    # A SavedModel allows fewer characters in a name than ONNX does.
    saved_as = {f"input_{i}": name for i, name in enumerate(names)}
    return Target(
        runtime="ONNX Runtime",
        inputs=names,
        outputs=distinct(trace.output_names if trace.has_keys else trace.result_names, names),
        prepare=lambda x: graphs.rewritten(
            x, [rules.sign_bit, rules.one_hot, rules.floor_division]
        ),
        convert=functools.partial(conversion.convert, input_names=saved_as, opset=opset),
        saved_inputs=list(saved_as),
        keep_outputs=conversion.keep_outputs,
        load=conversion.load,
    )
