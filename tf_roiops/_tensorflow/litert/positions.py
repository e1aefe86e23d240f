"""Finds the part of a LiteRT model that works with positions, so that it can stay in float32."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tf_roiops._tensorflow.litert.flatbuffer import LAYERS, File, Op, Tensor

_Edges = dict[Tensor, list[Tensor]]
# The results of these span so many powers of ten that 256 steps lose the small ones. SELU and
# softplus hold an exponential, and a normalisation the others.
_WIDE_RANGING = ("EXP", "DIV", "POW", "RSQRT", "SQUARE", "SQUARED_DIFFERENCE")


class Positions(NamedTuple):
    # Positions, and what they are computed from, back to the results of the layers that predict.
    predicted: set[Tensor]
    # The predicted tensors and all that is computed from them, up to the next layer with weights.
    computed_in_float: set[Tensor]
    # The predicted tensors, and the others in float that no layer reads and so needs in int8.
    exact: set[Tensor]


def find(file: File, marked: Iterable[Tensor]) -> Positions:
    """An op marks its positions. A model's own code shows them as floats that become integers.

    It shows its counts and masks as integers that become floats.
    """
    positions = list(marked)
    users: _Edges = defaultdict(list)
    sources: _Edges = defaultdict(list)
    unrounded: list[Tensor] = []
    results_of_layers: set[Tensor] = set()
    fed_to_layers: set[Tensor] = set()
    for op in file.ops():
        for source, user in _links(file, op):
            if file.is_float(source) and file.is_float(user):
                users[source].append(user)
                sources[user].append(source)
        if op.kind in LAYERS:
            fed_to_layers.update(op.inputs)
            results_of_layers.update(op.outputs)
        elif op.kind.startswith("NON_MAX_SUPPRESSION"):
            positions += op.inputs[:2]
        elif op.kind in _WIDE_RANGING:
            unrounded += filter(file.is_float, op.outputs)
        elif op.kind == "CAST" and file.is_float(op.inputs[0]) != file.is_float(op.outputs[0]):
            positions += filter(file.is_float, op.inputs)
            unrounded += filter(file.is_float, op.outputs)
    # Constants are left out, because unrelated ops may share them.
    predicted = {x for x in _reach(positions, sources) if file.constant(x) is None}
    # What follows the last layers, such as the decoding of boxes, has nothing to gain from int8.
    before_layers = _reach(fed_to_layers, sources)
    last = {x for x in sources.keys() - before_layers - results_of_layers if file.is_float(x)}
    in_float = _reach([*predicted, *unrounded, *last], users)
    return Positions(predicted, in_float, predicted | (in_float - fed_to_layers))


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
