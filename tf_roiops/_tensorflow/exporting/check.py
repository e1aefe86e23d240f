"""Runs an exported file beside TensorFlow, and refuses it if they disagree."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import tensorflow as tf

from tf_roiops._tensorflow.exporting import choices, inputs
from tf_roiops._tensorflow.exporting.choices import Choice, Kind
from tf_roiops._tensorflow.exporting.comparison import Comparison
from tf_roiops._tensorflow.exporting.model import Arrays, Trace
from tf_roiops._tensorflow.exporting.reference import Reference, Run

# Loads a file, and returns a function from its inputs to its outputs, probes last.
Load: TypeAlias = Callable[[], Callable[[Arrays], Arrays]]
# A runtime's own rounding can take an overlap or a pasted pixel this far across its threshold.
_NUDGE = 1e-5
# The search for a fault converts the model again, with this many inner tensors as outputs.
_MOST_WATCHED, _MOST_SEARCHES = 100, 3


class Check:
    """Holds the inputs on which a file is tried: the examples, or else drawn ones."""

    def __init__(self, trace: Trace, examples: list[Arrays] | None, limit: float | None) -> None:
        self._trace, self._limit = trace, limit
        self._choices = choices.find(trace.function)
        self._reference = Reference(trace.function, self._choices)
        self.probes = self._reference.probes
        self.is_drawn = examples is None
        self._last_failure = ""
        self.samples = examples or inputs.draw(
            trace.specs, self._flaws, choices.lists(trace.function)
        )

    def _run_alone(self, arrays: Arrays) -> Run:
        with self._reference.keeping_state():
            return self._reference.run(arrays)

    def _flaws(self, arrays: Arrays) -> float:
        """Counts the tensors that hold NaN. A drawn input that the model refuses is of no use."""
        try:
            values = self._run_alone(arrays).values.values()
        except tf.errors.OpError as error:
            self._last_failure = f" On a drawn input, the model said: {error.message[-300:]}"
            return math.inf
        return sum(x.dtype.kind == "f" and np.isnan(x).any() for x in values)

    def _run_given(self, arrays: Arrays) -> Run:
        try:
            return self._run_alone(arrays)
        except tf.errors.OpError as error:
            raise ValueError(
                f"The model itself fails on the inputs given for the check: {error.message}"
            ) from error

    def require_detections(self, calibration: Sequence[Arrays]) -> Arrays | None:
        """int8 clips what calibration never saw. Returns the first item that gives a detection."""
        if not any(x.kind in (Kind.SUPPRESSES, Kind.COMPARES) for x in self._choices):
            return None
        seen = Comparison(self._trace, self._choices, self._limit)
        for arrays in calibration:
            run = self._run_given(arrays)
            seen.add([run], {x.name: run.values[x.name] for x in self._trace.function.outputs})
            if not (padding := seen.only_padding()):
                return arrays
        raise ValueError(
            f"No item of representative_dataset gives a detection, so nothing was written: "
            f"{', '.join(padding)} held only padding. int8 would clip the larger values that a "
            "real object causes. Add items in which the model finds something."
        )

    def compare(
        self, load: Load, samples: Sequence[Arrays], watched: Sequence[tf.Tensor] = ()
    ) -> Comparison:
        function = self._trace.function
        references = [Reference(function, self._choices, watched) if watched else self._reference]
        comparison = self._compare(load, samples, references)
        if comparison.faults() and any(x.threshold for x in self._choices):
            nudged = [Reference(function, self._choices, watched, x) for x in (_NUDGE, -_NUDGE)]
            comparison = self._compare(load, samples, references + nudged)
        return comparison

    def _compare(
        self, load: Load, samples: Sequence[Arrays], references: Sequence[Reference]
    ) -> Comparison:
        exact, *nudged = references
        names = [x.name for x in [*self._trace.function.outputs, *exact.probes]]
        run_file, comparison = load(), Comparison(self._trace, self._choices, self._limit)
        with exact.keeping_state():
            for arrays in samples:
                try:
                    got = dict(zip(names, run_file(arrays), strict=True))
                except ValueError:
                    self._run_given(arrays)  # The file is not to blame if the model fails too.
                    raise
                try:
                    others = []
                    for reference in nudged:
                        with reference.keeping_state():
                            others.append(reference.run(arrays, got))
                    runs = [exact.run(arrays, got), *others]
                except tf.errors.OpError:  # The file's values are too wrong to go on from.
                    runs = [self._run_given(arrays)]
                comparison.add(runs, got)
        return comparison

    def require_every_output(self, comparison: Comparison) -> None:
        source = "drawn" if self.is_drawn else "given"
        value = "a finite value there"
        if comparison.has_excused:
            value = "equal results, and the runtime may rank tied scores or NaN in another order"
        for names, lack in (
            (
                comparison.only_padding(),
                "a detection, or anything that passes the threshold, so there was only padding",
            ),
            (comparison.never_compared(), value),
        ):
            if names:
                raise ValueError(
                    f"{', '.join(names)} could not be compared with TensorFlow, so nothing was "
                    f"written. No {source} input gave {lack}. Pass other inputs as example_inputs."
                    + self._last_failure
                    * (not self.samples)
                )

    def first_fault(
        self, comparison: Comparison, convert: Callable[[Sequence[tf.Tensor]], Load]
    ) -> tuple[tf.Tensor, Comparison]:
        """Follows a wrong tensor back to the first that is wrong, and returns its comparison too.

        `convert` makes a file that also gives the probes that it is passed.
        """
        wrong = comparison.faults()[0]
        computed = choices.computed_from_inputs(self._trace.function)
        judged = set(comparison.distances)
        right = judged - {x.name for x in comparison.faults()}
        for _ in range(_MOST_SEARCHES):
            before = [x for x in _sources(wrong, right) if x.op in computed]
            if not (
                watched := _thinned([x for x in before if x.name not in judged], self._choices)
            ):
                break
            try:
                load = convert(list({x.name: x for x in [*self.probes, *watched]}.values()))
                closer = self.compare(load, self.samples, watched)
            except ValueError:  # More outputs may be more than the converter can do.
                break
            faults = {x.name for x in closer.faults()}
            judged |= {x.name for x in watched}
            right |= {x.name for x in watched} - faults
            if earlier := [x for x in _sources(wrong, right) if x.name in faults]:
                wrong, comparison = earlier[0], closer
        return wrong, comparison


def _sources(tensor: tf.Tensor, right: set[str]) -> list[tf.Tensor]:
    """Returns the tensors that lie between those known to be right and this one, in order."""
    ops = choices.upstream([tensor], lambda x: x.name in right)
    read = {x.name for op in ops for x in op.inputs} - right
    outputs = (x for op in ops if op.type != "Identity" for x in op.outputs)
    return [x for x in outputs if x.name in read and (x.dtype.is_numeric or x.dtype.is_bool)]


def _thinned(tensors: list[tf.Tensor], found: Sequence[Choice]) -> list[tf.Tensor]:
    """Of too many tensors, prefers those that end a layer or a choice."""

    def ends_a_step(tensor: tf.Tensor) -> bool:
        scopes = {op.name.rpartition("/")[0] for op in [tensor.op, *tensor.consumers()]}
        return len(scopes) > 1 or any(x.op is tensor.op for x in found)

    if len(tensors) > _MOST_WATCHED:
        tensors = list(filter(ends_a_step, tensors)) or tensors
    return tensors[:: math.ceil(len(tensors) / _MOST_WATCHED) or 1]
