"""Holds one loaded file in the worker's process. It serves every input in turn, as for a user."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tf_roiops._tensorflow.exporting.model import Arrays

Runner: TypeAlias = Callable[[dict[str, Any]], dict[str, Any]]
# Takes a file, and returns its inputs' names and a function that runs it on named arrays.
Loader: TypeAlias = Callable[[bytes], tuple[list[str], Runner]]

_runner: Runner


def load(loader: Loader, contents: bytes, inputs: Sequence[str]) -> None:
    global _runner
    names, _runner = loader(contents)
    if sorted(names) != sorted(inputs):
        raise ValueError(f"The file has the inputs {names}, where the model has {list(inputs)}.")


def run(arrays: dict[str, Any], outputs: Sequence[str]) -> Arrays:
    named = _runner(arrays)
    return [named[name] for name in outputs]
