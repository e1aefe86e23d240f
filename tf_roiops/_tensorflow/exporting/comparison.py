"""Collects how a file's tensors differ from TensorFlow's, and says which differ too much."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from tf_roiops._tensorflow.exporting import choices
from tf_roiops._tensorflow.exporting.choices import Choice, Kind
from tf_roiops._tensorflow.exporting.distance import Distance
from tf_roiops._tensorflow.exporting.model import Trace
from tf_roiops._tensorflow.exporting.reference import Run

# The default limit on any one difference in a float32 file, as a share of its tensor's spread.
FLOAT_LIMIT = 2e-3
# The default limits on a tensor's error in other files. docs/export.md has the measurements.
FLOAT16_LIMIT, INT8_LIMIT = 0.05, 0.22
# What is compared with a threshold may be nothing but rounding error, such as a sum less 1.
_NEGLIGIBLE = 1e-5
# The share of a loop's rounded integers that near ties may put off by one.
_NEAR_TIES = 0.05
# A tie among this many of the best scores is likely to show in a suppression's result.
_BEST = 100


class Comparison:
    """`limit` is on each tensor's error. With None, each single value is held to FLOAT_LIMIT."""

    def __init__(self, trace: Trace, found: Sequence[Choice], limit: float | None) -> None:
        self._graph, self._found, self._limit = trace.function.graph, found, limit
        self._outputs = dict(zip(trace.output_names, trace.function.outputs, strict=True))
        self.distances: dict[str, Distance] = collections.defaultdict(Distance)
        self._active: set[str] = set()
        # Whether a difference was put down to the order in which a runtime takes ties or NaN.
        self.has_excused = False
        self._arguments = {x.op for x in trace.function.inputs[: len(trace.specs)]}
        unranked = {x.name for each in found if each.scores is None for x in each.inputs}
        self._only_compared = unranked - {x.name for x in trace.function.outputs}
        # For each op, the places in `found` of the choices that it makes or depends on.
        self._after: dict[tf.Operation, frozenset[int]] = {}
        places = {x.op: frozenset([i]) for i, x in enumerate(found)}
        for op in self._graph.get_operations():
            earlier = (self._after[x.op] for x in op.inputs)
            self._after[op] = places.get(op, frozenset()).union(*earlier)

    def _tensor(self, name: str) -> tf.Tensor:
        return self._graph.get_tensor_by_name(name)

    def choices_before(self, tensor: tf.Tensor) -> list[Choice]:
        return [self._found[index] for index in sorted(self._after[tensor.op])]

    def add(self, runs: Sequence[Run], got: Mapping[str, np.ndarray]) -> None:
        """Takes one input's results. Of several runs of TensorFlow, the nearest value counts."""
        self._active |= runs[0].active
        unclear = {i for i, x in enumerate(self._found) if _is_unclear(x, runs[0].values)}
        for name, found in got.items():
            tensor, wanted = self._tensor(name), _nearest([x.values[name] for x in runs], found)
            if unclear & self._after[tensor.op]:  # Then a difference proves nothing.
                (alone := Distance()).add(wanted, found)
                if not self._agrees(tensor, alone):
                    self.has_excused = True
                    continue
            self.distances[name].add(wanted, found)

    def faults(self) -> list[tf.Tensor]:
        """Returns the tensors that differ too much, in the order in which they are computed."""
        wrong = {x for x, far in self.distances.items() if not self._agrees(self._tensor(x), far)}
        ops = self._graph.get_operations() if wrong else []
        return [x for op in ops for x in op.outputs if x.name in wrong]

    def _agrees(self, tensor: tf.Tensor, distance: Distance) -> bool:
        limit = self._limit
        if distance.shapes:
            return False
        if tensor.dtype.is_floating:
            if tensor.name in self._only_compared and distance.largest <= _NEGLIGIBLE:
                return True
            if limit is None:
                return distance.largest <= FLOAT_LIMIT * distance.spread
            return distance.error <= limit
        # Integers are equal, unless they come from a choice that TensorFlow made alone.
        unseen = {kind for x in self.choices_before(tensor) for kind in x.inside}
        may_slip = Kind.ROUNDS in unseen and distance.typical**2 <= _NEAR_TIES
        if distance.largest <= (may_slip and tensor.dtype.is_integer):
            return True
        return bool(unseen) and limit is not None and distance.error <= limit

    def errors(self) -> dict[str, float]:
        """An output's error is at least that of the values from which its choices were made."""

        def error(tensor: tf.Tensor) -> float:
            inputs = [x for choice in self.choices_before(tensor) for x in choice.inputs]
            return max(self.distances[x.name].error for x in [tensor, *inputs])

        return {name: error(x) for name, x in self._outputs.items()}

    def never_compared(self) -> list[str]:
        outputs = self._outputs.items()
        known = ((name, x) for name, x in outputs if x.shape.num_elements() != 0)
        return [name for name, x in known if not self.distances[x.name].is_compared]

    def only_padding(self) -> list[str]:
        """Returns the outputs that stand for detections, if no input has given one."""

        def is_padding(tensor: tf.Tensor) -> bool:
            before = self.choices_before(tensor)
            if suppressions := [x for x in before if x.kind is Kind.SUPPRESSES]:
                # A first stage's proposals are no detections.
                earlier = {x.op for later in suppressions for x in self._earlier_than(later)}
                return not any(
                    x.op.name in self._active for x in suppressions if x.op not in earlier
                )
            if not tensor.dtype.is_floating or self.distances[tensor.name].has_content:
                return False
            # A threshold that nothing passed has hidden other values. A mere flag hides none.
            failed = {
                x.op for x in before if x.kind is Kind.COMPARES and x.op.name not in self._active
            }
            beside = choices.upstream([tensor], lambda x: x.op in failed)
            return bool(failed) and any(op in self._arguments for op in beside)

        return [name for name, x in self._outputs.items() if is_padding(x)]

    def _earlier_than(self, choice: Choice) -> list[Choice]:
        return [x for x in self.choices_before(choice.op.outputs[0]) if x is not choice]

    def complaint(self) -> str:
        """Returns a sentence on the first output that is wrong, or that rests on a wrong choice."""
        faults = {x.name: x for x in self.faults()}
        for name, output in self._outputs.items():
            if output.name in faults:
                return f"Its output {name!r} {self.describe(output)}."
        first = next(iter(faults.values()))
        name = next(
            name for name, output in self._outputs.items() if first.op in choices.upstream([output])
        )
        return f"Its output {name!r} is chosen by a tensor that {self.describe(first)}."

    def describe(self, tensor: tf.Tensor) -> str:
        distance = self.distances[tensor.name]
        if distance.shapes:
            return f"has shape {distance.shapes[1]}, where TensorFlow gives {distance.shapes[0]}"
        differs = (
            f"differs from TensorFlow's by {distance.typical:.3g} on average and up to "
            f"{distance.largest:.3g}, where the values have a spread of {distance.spread:.3g}"
        )
        if tensor.dtype.is_floating and self._limit is not None:
            return f"{differs}. That is an error of {distance.error:.3g}, above {self._limit}"
        return differs


def _is_unclear(choice: Choice, values: Mapping[str, np.ndarray]) -> bool:
    """Runtimes rank NaN each in their own way, and some suppress equal scores in any order."""
    if choice.threshold or choice.scores is None or choice.scores.name not in values:
        return False
    scores = values[choice.scores.name]
    if choice.kind is Kind.SUPPRESSES:
        best = np.sort(scores[scores > _score_threshold(choice.op)])[-_BEST:]
        if (np.diff(best) == 0).any():
            return True
    return bool(np.isnan(scores).any())


def _score_threshold(op: tf.Operation) -> float:
    place = 5 if op.type == "CombinedNonMaxSuppression" else 4
    given = op.inputs[place] if place < len(op.inputs) else None
    known = None if given is None else tf.get_static_value(choices.origin(given))
    return -np.inf if known is None else float(known)


def _nearest(candidates: Sequence[np.ndarray], found: np.ndarray) -> np.ndarray:
    best, *others = [x for x in candidates if x.shape == found.shape] or candidates[:1]
    for other in others if found.dtype.kind in "fiub" else []:
        apart = [np.abs(x.astype(np.float64) - found) for x in (other, best)]
        best = np.where(apart[0] < apart[1], other, best)
    return best
