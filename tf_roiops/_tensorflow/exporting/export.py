"""The steps of an export, in either format: convert, check, and only then write."""

import functools
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roiops._core import arguments
from tf_roiops._tensorflow.exporting import choices, graphs, inputs, precision, runner, worker
from tf_roiops._tensorflow.exporting.check import Check, Load
from tf_roiops._tensorflow.exporting.comparison import FLOAT16_LIMIT, Comparison
from tf_roiops._tensorflow.exporting.graphs import Concrete
from tf_roiops._tensorflow.exporting.model import Arrays, Trace

_LONGEST_QUOTE = 1000


class Target(NamedTuple):
    """A format. Its functions, all but `prepare`, run in the worker's process."""

    runtime: str
    # The names in the file.
    inputs: list[str]
    outputs: list[str]
    # Rewrites what the converter refuses or gets wrong.
    prepare: Callable[[Concrete], Concrete]
    # Takes a SavedModel's folder, and the file's name for each of its outputs, in their order.
    convert: Callable[[str, dict[str, str]], bytes]
    # The names of the SavedModel's inputs.
    saved_inputs: list[str]
    # Keeps a file's first few outputs, and drops what only the others need.
    keep_outputs: Callable[[bytes, int], bytes]
    load: runner.Loader
    # The default limit on errors, if the file's weights or features are rounded.
    rounded_limit: float | None = None
    # The inputs on which int8 is calibrated.
    calibration: Sequence[Arrays] = ()


def read_max_error(value: Any) -> float | None:
    if value is not None and not arguments.number("max_error", value) >= 0:
        raise ValueError(f"max_error must be a number that is not negative, got {value!r}.")
    return None if value is None else float(value)


class Export:
    """`stage` is told what is being done."""

    def __init__(self, trace: Trace, target: Target, stage: Callable[[str], None]) -> None:
        self._trace, self._target, self._stage = trace, target, stage

    def write_unchecked(self, path: str | os.PathLike[str]) -> dict[str, float]:
        with worker.reserved():
            self._stage(f"converting for {self._target.runtime}")
            contents = self._converted(())
            self._load(contents, ())
        _write(Path(path), contents)
        return {}

    def write(
        self, path: str | os.PathLike[str], examples: list[Arrays] | None, max_error: float | None
    ) -> dict[str, float]:
        target = self._target
        has_float16 = precision.has_float16(self._trace.function)
        default = target.rounded_limit or (FLOAT16_LIMIT if has_float16 else None)
        self._stage("running the model in TensorFlow")
        check = Check(self._trace, examples, default if max_error is None else max_error)
        telling = check.require_detections(target.calibration) if target.calibration else None
        if telling is not None and not any(x is telling for x in check.samples):
            check.samples = [*check.samples, telling]
        with worker.reserved():
            self._stage(f"converting for {target.runtime}")
            contents = self._converted(check.probes)
            self._stage(f"comparing {target.runtime}'s results with TensorFlow's")
            load = functools.partial(self._load, contents, check.probes, check.is_drawn)
            comparison = check.compare(load, check.samples)
            if comparison.faults():
                raise self._wrong_file(check, comparison, load)
            check.require_every_output(comparison)
            if check.probes:
                contents = worker.call(target.keep_outputs, contents, len(target.outputs))
                run = self._load(contents, (), check.is_drawn)
                for arrays in check.samples:
                    run(arrays)
        _write(Path(path), contents)
        return dict(zip(target.outputs, comparison.errors().values(), strict=True))

    def _output_names(self, probes: Sequence[tf.Tensor]) -> list[str]:
        return [*self._target.outputs, *(f"roiops_probe_{i}" for i in range(len(probes)))]

    def _converted(self, probes: Sequence[tf.Tensor]) -> bytes:
        """Returns a file that gives the model's outputs, and then these inner tensors."""
        target, function = self._target, self._trace.function
        if probes:
            graph = function.graph.as_graph_def(add_shapes=True)
            function = graphs.from_graph(graph, function, more_outputs=[x.name for x in probes])
        function = target.prepare(function)
        # A SavedModel allows fewer characters in a name than a file does.
        names = {f"y{i}": name for i, name in enumerate(self._output_names(probes))}
        with tempfile.TemporaryDirectory() as folder:
            _save(function, target.saved_inputs, list(names), folder)
            try:
                return worker.call(target.convert, folder, names)
            except worker.WorkerError as error:
                raise self._refusal("This model does not convert for", error) from error

    def _load(
        self, contents: bytes, probes: Sequence[tf.Tensor], is_drawn: bool = False
    ) -> Callable[[Arrays], Arrays]:
        target = self._target
        try:
            worker.call(runner.load, target.load, contents, target.inputs)
        except worker.WorkerError as error:
            raise self._refusal("This model's file does not load in", error) from error

        def run(arrays: Arrays) -> Arrays:
            named = dict(zip(target.inputs, arrays, strict=True))
            try:
                return worker.call(runner.run, named, self._output_names(probes))
            except worker.WorkerError as error:
                shapes = ", ".join(f"{name} {x.shape}" for name, x in named.items())
                case = f" It was given {shapes}, which TensorFlow takes."
                if is_drawn:
                    case += " If your model never meets such inputs, pass example_inputs."
                raise self._refusal("This model's file fails to run in", error, case) from error

        return run

    def _refusal(self, failure: str, error: worker.WorkerError, case: str = "") -> ValueError:
        function = self._trace.function
        message = f"{failure} {self._target.runtime}, so nothing was written.{case} "
        culprits = self._trace.culprits(error.summary)
        message += f"It fails at {', '.join(culprits[:5])}. " if culprits else ""
        message += f"The message was: {_shortened(error.summary)}"
        if any(x.dtype.is_floating and x.dtype != tf.float32 for x in function.variables):
            message += (
                "\nThe model has weights that are not float32, which few ops of the runtime take. "
                "If that is the cause, build it again in float32 and copy them."
            )
        elif not case and not all(x.shape.is_fully_defined() for x in self._trace.specs):
            message += "\nIf the op needs known sizes, give them in input_signature."
        return ValueError(message)

    def _wrong_file(self, check: Check, comparison: Comparison, load: Load) -> ValueError:
        def convert(probes: Sequence[tf.Tensor]) -> Load:
            return functools.partial(self._load, self._converted(probes), probes)

        target = self._target
        # The data is to blame only if the file is right on what it was calibrated on.
        typical = inputs.spread_over(target.calibration)
        has_other_examples = bool(typical) and check.samples[0] is not typical[0]
        is_uncovered = has_other_examples and not check.compare(load, typical).faults()
        self._stage("looking for the first op that goes wrong")
        wrong, closer = check.first_fault(comparison, convert)
        op = choices.origin(wrong).op
        message = (
            f"The file is wrong in {target.runtime}, so nothing was written. "
            f"{comparison.complaint()} The first op that was seen to go wrong is {op.type} "
            f"{self._trace.place(op.name)}"
        )
        is_described = wrong.name in comparison.distances
        message += ". " if is_described else f": its result {closer.describe(wrong)}. "
        if any(x.inside for x in comparison.choices_before(wrong)):
            message += (
                "That follows a loop or a branch which ranks, compares or rounds. The check cannot "
                "see inside it, so a near tie may only have fallen the other way. "
            )
        if is_uncovered:
            message += (
                "The file is right on representative_dataset, so that data does not cover "
                "example_inputs. Calibrate on data that is like the examples."
            )
        elif target.rounded_limit:
            message += "Replace that op, use a finer quantization, or accept more with max_error."
        else:
            message += "Replace that op, or accept the difference with max_error."
        if check.is_drawn:
            message += " The inputs were drawn at random. To use your own, pass example_inputs."
        return ValueError(message)


def _shortened(message: str) -> str:
    """LiteRT's converter buries its errors among pages of call stacks."""
    errors = dict.fromkeys(re.findall(r"error: (?:loc\(.*?\): )?(.*)", message))
    text = " ".join(errors) if errors and len(message) > _LONGEST_QUOTE else message.strip()
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def _save(function: Concrete, names: list[str], outputs: list[str], folder: str) -> None:
    specs = zip(graphs.specs_of(function), names, strict=True)
    named = graphs.trace(
        lambda *tensors: dict(zip(outputs, function(*tensors), strict=True)),
        [tf.TensorSpec(x.shape, x.dtype, name) for x, name in specs],
    )
    owner = tf.Module()
    owner.held = list(function.variables)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    try:
        tf.saved_model.save(owner, folder, named, options)
    except tf.errors.OpError as error:
        raise OSError(f"The model could not be put in {folder}: {error.message}") from error


def _write(path: Path, contents: bytes) -> None:
    """Replaces an earlier file only with a whole one."""
    path = path.resolve()
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
