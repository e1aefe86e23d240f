"""The steps of an export, in either format: convert, check, and only then write."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from tf_roiops._core.exporting import graphs, precision, worker
from tf_roiops._core.exporting.check import Check, Mismatch
from tf_roiops._core.exporting.graphs import Concrete
from tf_roiops._core.exporting.model import Arrays, Model

_OP_CURE = (
    "If the model has 16-bit or float64 weights, build it again in float32 and copy them. Some ops "
    "need known sizes: give those in input_signature, or state them with tf.ensure_shape. "
    "Otherwise replace the op that is named."
)
_FLOAT_CURE = (
    "The converter has changed what the model computes. Give fixed sizes in input_signature, or "
    "export ever earlier tensors of the model to find the op at fault, and replace it."
)
_ROUNDED_CURE = (
    "Rounding loses too much. Use a finer quantization, or more typical data to calibrate with, "
    "or leave the steps after the last layer out of the file."
)
_DRAWN_CURE = (
    " The inputs were drawn at random: if they do not suit the model, pass example_inputs."
)


class Target(NamedTuple):
    """A format. Its two functions run in the worker's process."""

    runtime: str
    inputs: list[str]
    outputs: list[str]
    # Converts the SavedModel in a folder. Its signature uses the names that `saved_as` gives.
    convert: Callable[[str], bytes]
    saved_as: tuple[list[str], list[str]]
    # Loads a file. Returns its inputs' names, and a function that runs it on named arrays.
    load: Callable[[bytes], tuple[list[str], Callable[..., dict[str, object]]]]
    is_rounded: bool = False


def export(
    model: Model,
    function: Concrete,
    target: Target,
    path: str | os.PathLike[str],
    check: Check | None,
) -> dict[str, float]:
    def refusal(cannot: str, error: worker.WorkerError) -> ValueError:
        culprits = model.culprits(function, error.summary)
        # A converter's message may be pages long, and stays in the traceback.
        said = "" if culprits and len(error.summary) > 500 else f"{error.summary[:500]} "
        return ValueError(f"{cannot}, so nothing was written. {culprits}{said}{_OP_CURE}")

    with tempfile.TemporaryDirectory() as folder:
        _save(function, *target.saved_as, folder)
        try:
            contents = worker.call(target.convert, folder)
        except worker.WorkerError as error:
            raise refusal(f"This model does not convert for {target.runtime}", error) from error
    try:
        samples = check.samples if check else []
        got = worker.call(_run, target.load, contents, target.inputs, target.outputs, samples)
    except worker.WorkerError as error:
        raise refusal(f"{target.runtime} cannot run this model", error) from error
    is_rounded = target.is_rounded or precision.has_float16(function)
    try:
        errors = check.errors(got, target.outputs, is_rounded) if check else {}
    except Mismatch as mismatch:
        cure = _ROUNDED_CURE if is_rounded else _FLOAT_CURE
        raise ValueError(
            f"The file is wrong in {target.runtime}, so nothing was written. {mismatch} {cure}"
            + (_DRAWN_CURE if check and check.is_drawn else "")
        ) from None
    _write(Path(path), contents)
    return errors


def _save(function: Concrete, inputs: list[str], outputs: list[str], folder: str) -> None:
    specs = zip(graphs.specs_of(function), inputs, strict=True)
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


def _run(
    load: Callable[[bytes], tuple[list[str], Callable[..., dict[str, object]]]],
    contents: bytes,
    inputs: Sequence[str],
    outputs: Sequence[str],
    samples: list[Arrays],
) -> list[Arrays]:
    names, run = load(contents)
    if sorted(names) != sorted(inputs):
        raise ValueError(f"The file has the inputs {names}, where the model has {list(inputs)}.")
    results = []
    for arrays in samples:
        try:
            named = run(dict(zip(inputs, arrays, strict=True)))
        except Exception as error:
            shapes = [x.shape for x in arrays]
            raise ValueError(
                f"It gives no {', '.join(outputs)} for inputs of shapes {shapes}: {error}"
            ) from error
        results.append([named[name] for name in outputs])
    return results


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
