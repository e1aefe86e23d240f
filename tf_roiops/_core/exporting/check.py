"""Runs an exported file beside TensorFlow, and refuses it if they disagree."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._core.exporting import distance, graphs, inputs, shaking
from tf_roiops._core.exporting.distance import Distance
from tf_roiops._core.exporting.graphs import Concrete
from tf_roiops._core.exporting.model import Arrays

# Limits on the error, as fractions of an output's spread. The first is for the largest error of a
# float32 file, and the second for the typical error of a file with rounded weights.
_FLOAT_LIMIT, _ROUNDED_LIMIT = 2e-3, 0.5
# A shaken run adds noise to the model (see shaking.py). A near tie then goes each way half of the
# time, so this many runs almost surely reveal it.
_SHAKEN_RUNS = 12
# The file's own rounding may move an output this many times as far as any shaken run did.
_BEYOND_SHAKEN = 2.5


class Mismatch(Exception):
    """Says which output differs, and how."""


class Check:
    """TensorFlow's outputs for the examples, or for drawn inputs if there are none."""

    def __init__(self, function: Concrete, examples: list[Arrays] | None) -> None:
        self._function = function
        kinds = {x.op for x in graphs.nodes(function.graph.as_graph_def())}
        self._state = function.variables if any(x.startswith("Assign") for x in kinds) else []
        self._expected: list[Arrays] = []
        self.is_drawn = examples is None
        self._last_failure = ""
        if examples is None:
            self.samples = inputs.draw(graphs.specs_of(function), self._try)
            return
        self.samples = examples
        try:
            self._expected = [self._run(function, arrays) for arrays in examples]
        except tf.errors.OpError as error:
            raise ValueError(
                f"The model itself fails on the inputs given for the check: {error.message}"
            ) from error

    def _run(self, function: Callable[..., Any], arrays: Arrays) -> Arrays:
        state = [x.numpy() for x in self._state]
        try:
            # A GPU may multiply in TensorFloat-32, which is rougher than the check allows.
            with tf.device("CPU:0"):
                return [np.asarray(x) for x in function(*map(tf.constant, arrays))]
        finally:
            for variable, value in zip(self._state, state, strict=True):
                variable.assign(value)

    def _try(self, arrays: Arrays) -> bool:
        try:
            outputs = self._run(self._function, arrays)
        except tf.errors.OpError as error:
            self._last_failure = f" On the last, the model said: {error.message[-300:]}"
            return False
        # Runtimes rank and compare NaN each in their own way.
        if any(x.dtype.kind == "f" and np.isnan(x).any() for x in outputs):
            return False
        self._expected.append(outputs)
        return True

    def errors(self, got: list[Arrays], names: Sequence[str], is_rounded: bool) -> dict[str, float]:
        """Takes the file's outputs for `samples`. Raises `Mismatch`."""
        errors = dict.fromkeys(names, math.nan)
        outputs = [
            _Output(name, [x[i] for x in self._expected], [x[i] for x in got], is_rounded)
            for i, name in enumerate(names if self.samples else [])
        ]
        if not all(x.agrees() for x in outputs):
            self._allow_for_rounding(outputs, is_rounded)
        for output in outputs:
            if not output.agrees():
                raise Mismatch(output.complaint())
            errors[output.name] = output.error()
        if unchecked := [name for name, error in errors.items() if math.isnan(error)]:
            warnings.warn(
                f"The file was written, but {', '.join(unchecked)} could not be compared with "
                f"TensorFlow: no {'drawn' if self.is_drawn else 'given'} input gave a finite "
                "value there. Pass example_inputs that do."
                + self._last_failure
                * (not self.samples),
                stacklevel=4,
            )
        return errors

    def _allow_for_rounding(self, outputs: list["_Output"], is_rounded: bool) -> None:
        shaken = shaking.shaken(self._function, is_rounded)
        for _ in range(_SHAKEN_RUNS):
            try:
                results = [self._run(shaken, arrays) for arrays in self.samples]
            except tf.errors.OpError:  # The noise failed one of the model's own assertions.
                continue
            for index, output in enumerate(outputs):
                output.allow([x[index] for x in results])
            if all(x.agrees() for x in outputs):
                return


class _Output:
    def __init__(self, name: str, expected: Arrays, got: Arrays, is_rounded: bool) -> None:
        self.name, self._expected, self._got = name, expected, got
        self._spread = distance.spread_of(expected)
        self._distance = distance.between(expected, got, self._spread)
        if is_rounded:
            self._limits = Distance(0, _ROUNDED_LIMIT, math.inf, _ROUNDED_LIMIT)
        else:
            self._limits = Distance(0, 0, _FLOAT_LIMIT * (expected[0].dtype.kind == "f"), 0)

    def agrees(self) -> bool:
        found, limits = self._distance, self._limits
        if not found.size and found.largest <= min(limits.largest, _FLOAT_LIMIT):
            return True
        return all(x <= limit for x, limit in zip(found, limits, strict=True))

    def allow(self, shaken: Arrays) -> None:
        moved = distance.between(self._expected, shaken, self._spread)
        if moved.size:  # With other picks, the values no longer line up.
            moved = moved._replace(typical=math.inf, largest=math.inf)
        pairs = zip(self._limits, moved, strict=True)
        self._limits = Distance(*(max(limit, _BEYOND_SHAKEN * x) for limit, x in pairs))

    def error(self) -> float:
        if math.isnan(self._spread):
            return math.nan
        return max(self._distance.typical, self._distance.unordered)

    def complaint(self) -> str:
        for wanted, found in zip(self._expected, self._got, strict=True):
            if wanted.shape != found.shape:
                return (
                    f"Its output {self.name!r} has shape {found.shape}, where TensorFlow gives "
                    f"{wanted.shape}."
                )
        typical, largest = (x * self._spread for x in self._distance[1:3])
        return (
            f"Its output {self.name!r} differs from TensorFlow's by {typical:.3g} on average and "
            f"up to {largest:.3g}, where the values have a spread of {self._spread:.3g}."
        )
