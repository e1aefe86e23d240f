"""Runs the model in TensorFlow, and lets it make its choices from the values that a file had.

Its choices are then the file's, so their rows line up and later tensors can be compared. A choice
that the file makes wrongly still shows, because TensorFlow makes it afresh.
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_roiops._tensorflow.exporting import choices, graphs
from tf_roiops._tensorflow.exporting.choices import Choice, Kind
from tf_roiops._tensorflow.exporting.graphs import Concrete, Graph
from tf_roiops._tensorflow.exporting.model import Arrays


class Run(NamedTuple):
    # TensorFlow's own values of the inputs, the outputs and the probes, by the tensors' names.
    values: dict[str, np.ndarray]
    # The suppressions that kept a box and the comparisons that held somewhere, by the ops' names.
    active: set[str]


class Reference:
    """Its `probes` are the inner tensors that a file must also give: first the choices' inputs.

    Args:
        watched: More tensors to give, which TensorFlow does not take from the file.
        nudge: What to add to the thresholds that native ops hold as attributes.
    """

    def __init__(
        self,
        function: Concrete,
        found: Sequence[Choice],
        watched: Sequence[tf.Tensor] = (),
        nudge: float = 0,
    ) -> None:
        self._steered = list({x.name: x for choice in found for x in choice.inputs}.values())
        self.probes = list({x.name: x for x in [*self._steered, *watched]}.values())
        self._given = [x.name for x in [*function.outputs, *self.probes]]
        self._arguments = [x.name for x in function.inputs[: len(graphs.specs_of(function))]]
        self._pickers = [x for x in found if x.kind in (Kind.SUPPRESSES, Kind.COMPARES)]
        graph = function.graph.as_graph_def(add_shapes=True)
        is_stateful = any(x.op.startswith("Assign") for x in graphs.nodes(graph))
        self._state = function.variables if is_stateful else []
        by_name = {x.name: x for x in graph.node}
        for choice in filter(lambda x: x.threshold, found):
            value = by_name[choice.op.name].attr[choice.threshold]
            moved = value.f + nudge * max(abs(value.f), 1)
            value.f = np.clip(moved, 0, 1) if choice.kind is Kind.SUPPRESSES else moved
        inputs = _steer(graph, found, self._steered)
        more = [*(x.name for x in self.probes), *(_picks(x).name for x in self._pickers)]
        self._function = graphs.from_graph(graph, function, inputs, more)

    def run(self, arrays: Arrays, from_file: Mapping[str, np.ndarray] | None = None) -> Run:
        """Without values from a file, TensorFlow chooses from its own."""
        given = [
            tf.constant(np.ravel(from_file[x.name]) if from_file else [], x.dtype)
            for x in self._steered
        ]
        # A GPU may multiply in TensorFloat-32, which is rougher than the check allows.
        with tf.device("CPU:0"):
            results = [np.asarray(x) for x in self._function(*map(tf.constant, arrays), *given)]
        picks = zip(self._pickers, results[len(self._given) :], strict=True)
        return Run(
            dict(zip([*self._arguments, *self._given], [*arrays, *results], strict=False)),
            {choice.op.name for choice, x in picks if _has_picked(choice, x)},
        )

    @contextlib.contextmanager
    def keeping_state(self) -> Iterator[None]:
        """Gives the model's variables their values back afterwards."""
        before = [x.numpy() for x in self._state]
        try:
            yield
        finally:
            for variable, value in zip(self._state, before, strict=True):
                variable.assign(value)


def _steer(
    graph: Graph, found: Sequence[Choice], steered: Sequence[tf.Tensor]
) -> list[tf.TensorSpec]:
    """Adds an input for each tensor, and makes the choices read that input."""
    inputs, taken = [], {}
    for index, tensor in enumerate(steered):
        given = graph.node.add(name=f"from_file_{index}", op="Placeholder")
        given.attr["dtype"].type = tensor.dtype.as_datatype_enum
        inputs.append(tf.TensorSpec([None], tensor.dtype, given.name))
        call = graph.node.add(name=f"steered_{index}", input=[tensor.name, given.name])
        graphs.make_call(graph, call, _taker(tensor.dtype))
        taken[tensor.name] = call.name
    edges = [edge for choice in found for edge in choice.edges]
    # The best scores are alike, so any error would look large beside their spread. So all readers
    # of ranked scores get the file's, whose error is judged among all the scores.
    for scores in (x.scores for x in found if x.scores is not None and x.scores.name in taken):
        readers = scores.consumers()
        edges += [(op, i) for op in readers for i, x in enumerate(op.inputs) if x is scores]
    by_name = {x.name: x for x in graph.node}
    for op, place in edges:
        by_name[op.name].input[place] = taken[choices.origin(op.inputs[place]).name]
    return inputs


@functools.cache
def _taker(dtype: tf.DType) -> Concrete:
    def take(own: tf.Tensor, given: tf.Tensor) -> tf.Tensor:
        # If the file has another size here, the check reports that, and needs the run to finish.
        either = tf.concat([given, tf.reshape(own, [-1])], 0)
        return tf.reshape(either[: tf.size(own)], tf.shape(own))

    return graphs.trace(take, [tf.TensorSpec(None, dtype), tf.TensorSpec([None], dtype)])


def _counts_its_boxes(choice: Choice) -> bool:
    return str(choice.op.type).endswith(("SuppressionV4", "SuppressionV5", "NonMaxSuppression"))


def _picks(choice: Choice) -> tf.Tensor:
    return choice.op.outputs[-1 if _counts_its_boxes(choice) else 0]


def _has_picked(choice: Choice, picks: np.ndarray) -> bool:
    lists_indices = choice.kind is Kind.SUPPRESSES and not _counts_its_boxes(choice)
    return bool((picks >= 0 if lists_indices else picks).any())
