"""Finds the part of a LiteRT model that works with positions, so that it can stay in float32."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_roiops._core.exporting.graphs import Body, Node
from tf_roiops._core.litert.flatbuffer import LAYERS, File, Op, Tensor
from tf_roiops._core.twins import POSITION_MARK

_Edges = dict[Tensor, list[Tensor]]
# The converter drops Identity nodes and may rename others. So a position is marked by taking its
# maximum with this number, which changes nothing and which no model has.
_BELOW_ALL = np.float32(-3.3912e38)


def keep_marks(body: Body, node: Node) -> None:
    """A rule for the graph before conversion."""
    is_mark = node.op == "Identity" and POSITION_MARK in node.name.rpartition("/")[2]
    if is_mark and node.attr["T"].type == tf.float32:
        body.replace(node, lambda x: tf.maximum(x, _BELOW_ALL), node.input[:1], tf.float32)


class Positions(NamedTuple):
    # Positions, and what they are computed from, back to the results of the layers that predict.
    predicted: set[Tensor]
    # The predicted tensors and all that is computed from them, up to the next layer with weights.
    computed_in_float: set[Tensor]
    # The predicted tensors, and the others in float that no layer reads and so needs in int8.
    exact: set[Tensor]


def find(file: File) -> Positions:
    """Takes the marks out of the file.

    An op declares its positions. A model's own code shows them as floats that become integers, and
    its counts and masks as integers that become floats.
    """
    positions = _remove_marks(file)
    users: _Edges = defaultdict(list)
    sources: _Edges = defaultdict(list)
    counts: list[Tensor] = []
    fed_to_layers: set[Tensor] = set()
    for op in file.ops():
        for source, user in _links(file, op):
            if file.is_float(source) and file.is_float(user):
                users[source].append(user)
                sources[user].append(source)
        if op.kind in LAYERS:
            fed_to_layers.update(op.inputs)
        elif op.kind == "CAST" and file.is_float(op.inputs[0]) != file.is_float(op.outputs[0]):
            positions += filter(file.is_float, op.inputs)
            counts += filter(file.is_float, op.outputs)
    # Constants are left out, because unrelated ops may share them.
    predicted = {x for x in _reach(positions, sources) if file.constant(x) is None}
    in_float = _reach([*predicted, *counts], users)
    return Positions(predicted, in_float, predicted | (in_float - fed_to_layers))


def _remove_marks(file: File) -> list[Tensor]:
    """Returns the tensors that were marked."""
    origins: dict[Tensor, Tensor] = {}
    marked = []
    for op in file.ops():
        op.stored.inputs = [origins.get(x, x)[1] for x in op.inputs]
        if op.kind == "MAXIMUM":
            given = [x for x in op.inputs if not np.all(file.constant(x) == _BELOW_ALL)]
            if len(given) == 1:
                marked.append(origins.get(given[0], given[0]))
                subgraph = op.outputs[0][0]
                if op.outputs[0] not in file.ends(subgraph)[1]:
                    origins[op.outputs[0]] = marked[-1]
                    file.model.subgraphs[subgraph].operators.remove(op.stored)
    return marked


def _links(file: File, op: Op) -> list[tuple[Tensor, Tensor]]:
    options = op.stored.builtinOptions
    if op.kind == "WHILE":
        entries, exits = file.ends(options.bodySubgraphIndex)
        tested, _ = file.ends(options.condSubgraphIndex)
        return _paired((op.inputs, entries), (exits, entries), (exits, op.outputs), (exits, tested))
    if op.kind == "IF":
        branches = map(file.ends, (options.thenSubgraphIndex, options.elseSubgraphIndex))
        return [
            x for ins, outs in branches for x in _paired((op.inputs[1:], ins), (outs, op.outputs))
        ]
    return [] if op.kind in LAYERS else [(x, y) for x in op.inputs for y in op.outputs]


def _paired(*steps: tuple[list[Tensor], list[Tensor]]) -> list[tuple[Tensor, Tensor]]:
    return [link for before, after in steps for link in zip(before, after, strict=True)]


def _reach(starts: Iterable[Tensor], edges: _Edges) -> set[Tensor]:
    found, waiting = set(), list(starts)
    while waiting:
        if (tensor := waiting.pop()) not in found:
            found.add(tensor)
            waiting += edges[tensor]
    return found
