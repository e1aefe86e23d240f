"""Writes a model as a LiteRT file, once LiteRT has computed the right results with it."""

import copy
import functools
import importlib.util
import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tf_roiops._core import arguments
from tf_roiops._core.native_op import NativeOp
from tf_roiops._tensorflow import forms, nodes
from tf_roiops._tensorflow.exporting import graphs, inputs, progress, rules, worker
from tf_roiops._tensorflow.exporting.comparison import FLOAT16_LIMIT, INT8_LIMIT
from tf_roiops._tensorflow.exporting.export import Export, Target, read_max_error
from tf_roiops._tensorflow.exporting.graphs import Body, Concrete, Node
from tf_roiops._tensorflow.exporting.model import Arrays, Model
from tf_roiops._tensorflow.litert import conversion, marks
from tf_roiops._tensorflow.portable import native_ops_in


def export_litert(
    model: Any,
    path: str | os.PathLike[str],
    *,
    input_signature: Sequence[Any] | None = None,
    representative_dataset: Iterable[Any] | Callable[[], Iterable[Any]] | None = None,
    quantization: str | None = None,
    example_inputs: Any = None,
    check: bool = True,
    max_error: float | None = None,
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
        max_error: The largest error that the check accepts. The default is 0.05 for "float16", 0.22
            for "weights" and "int8", and as for `export_onnx` otherwise.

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
    checks, max_error = arguments.flag("check", check), read_max_error(max_error)
    if quantization is not None:
        quantization = arguments.choice("quantization", quantization, conversion.QUANTIZATIONS)
    elif representative_dataset is not None:
        quantization = "int8"
    if quantization == "int8" and representative_dataset is None:
        raise ValueError(
            'quantization="int8" needs a representative_dataset to calibrate on. Give some typical '
            'inputs, or use "weights", which needs none.'
        )
    if not importlib.util.find_spec("ai_edge_litert"):
        raise ModuleNotFoundError("export_litert needs LiteRT: pip install ai-edge-litert")
    given = Model(model, input_signature)
    worker.start()
    names = [re.sub(r"\W", "_", x.name or f"input_{i}") for i, x in enumerate(given.specs)]
    with progress.stages() as stage:
        trace = given.trace()
        typical = inputs.read("representative_dataset", representative_dataset, trace.specs, names)
        examples = inputs.read("example_inputs", example_inputs, trace.specs, names)
        examples = examples or (typical and inputs.spread_over(typical))
        calibration = typical if typical and quantization == "int8" else []
        export = Export(trace, _target(names, trace.output_names, quantization, calibration), stage)
        return export.write(path, examples, max_error) if checks else export.write_unchecked(path)


def _target(
    names: list[str], outputs: list[str], quantization: str | None, calibration: list[Arrays]
) -> Target:
    samples = [dict(zip(names, x, strict=True)) for x in calibration]
    return Target(
        runtime="LiteRT",
        inputs=names,
        outputs=outputs,
        prepare=functools.partial(_prepared, quantization=quantization),
        convert=functools.partial(
            conversion.convert, inputs=names, quantization=quantization, samples=samples
        ),
        saved_inputs=names,
        keep_outputs=conversion.keep_outputs,
        load=conversion.load,
        rounded_limit={None: None, "float16": FLOAT16_LIMIT}.get(quantization, INT8_LIMIT),
        calibration=calibration,
    )


def _prepared(function: Concrete, quantization: str | None) -> Concrete:
    sign_bit = functools.partial(rules.sign_bit, has_negative_zero=quantization != "int8")
    rewrites: list[graphs.Rule] = [_in_stock_ops, sign_bit, rules.new_axes, marks.pin_transposes]
    function = graphs.rewritten(function, rewrites + [marks.mark_positions] * bool(quantization))
    if native := native_ops_in(function.graph.as_graph_def()):
        raise ValueError(
            f"LiteRT cannot run {native}. To export second derivatives of a maximum, call "
            "export_litert inside tf_roiops.portable()."
        )
    return function


def _in_stock_ops(body: Body, node: Node) -> None:
    if op := NativeOp.BY_NAME.get(node.op.removesuffix("Bytes").removesuffix("Grad")):
        stored = copy.deepcopy(node)
        body.replace(node, lambda *flat: forms.for_litert(nodes.read(op.spec, stored, flat)))
