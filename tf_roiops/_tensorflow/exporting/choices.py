"""Finds where a model chooses: it ranks, suppresses, compares or rounds floats.

The least rounding can change a choice, and with it whole rows of every later tensor.
"""

import enum
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import tensorflow as tf

from tf_roiops._tensorflow import forms, nodes
from tf_roiops._tensorflow.exporting import graphs
from tf_roiops._tensorflow.exporting.graphs import Concrete, Node


class Kind(enum.Enum):
    RANKS = enum.auto()
    SUPPRESSES = enum.auto()
    COMPARES = enum.auto()
    ROUNDS = enum.auto()
    # A loop or a branch with a choice inside, where no tensor can be read.
    ENCLOSES = enum.auto()


_STOCK = {
    op: kind
    for kind, ops in {
        Kind.RANKS: "ArgMax ArgMin TopKV2",
        Kind.SUPPRESSES: "NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
        "NonMaxSuppressionV5 CombinedNonMaxSuppression",
        Kind.COMPARES: "Greater GreaterEqual Less LessEqual Equal NotEqual",
        Kind.ROUNDS: "Floor Ceil Round Rint Sign FloorDiv FloorMod Cast Bitcast Bucketize "
        "LowerBound UpperBound Where Unique MaxPoolWithArgmax",
    }.items()
    for op in ops.split()
}
_READS_NO_VALUES = ("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike")


class Choice(NamedTuple):
    op: tf.Operation
    kind: Kind
    # The op's inputs that decide the choice, each as an op and the place among its inputs.
    edges: list[tuple[tf.Operation, int]]
    # The tensor that it ranks, if any.
    scores: tf.Tensor | None
    # The attribute of a native op that it compares its own arithmetic with, if any.
    threshold: str | None = None
    # The kinds of choice inside a loop or a branch.
    inside: frozenset[Kind] = frozenset()

    @property
    def inputs(self) -> list[tf.Tensor]:
        return [origin(op.inputs[place]) for op, place in self.edges]


def find(function: Concrete) -> list[Choice]:
    """Returns the choices that the outputs depend on, in the order in which they are made."""
    graph = function.graph.as_graph_def()
    computed, found = computed_from_inputs(function), []
    for op in upstream(function.outputs):
        inside = graphs.functions_run_by([op.node_def], graph) if _has_body(op) else {}
        kinds = {_kind(x) for each in inside.values() for x in each.node_def}
        if known := frozenset(x for x in kinds if x):
            choice = Choice(op, Kind.ENCLOSES, _edges_into(op), None, None, known)
        elif kind := _kind(op.node_def):
            choice = _choice(op, kind)
        else:
            continue
        floats = [(x, i) for x, i in choice.edges if x.inputs[i].dtype.is_floating]
        # A file is given the same inputs as TensorFlow, and works out sizes exactly.
        edges = [(x, i) for x, i in floats if origin(x.inputs[i]).op in computed]
        if edges or choice.kind in (Kind.SUPPRESSES, Kind.ENCLOSES) or choice.threshold:
            found.append(choice._replace(edges=edges))
    return found


def _has_body(op: tf.Operation) -> bool:
    return op.type.removeprefix("Stateless") in ("While", "If", "Case")


def _kind(node: Node) -> Kind | None:
    if node.op in forms.by_name():
        native, declared = forms.by_name()[node.op][0], forms.by_name()[node.op][1].choosing
        if not declared or not declared.applies(
            nodes.read(native.spec, node, node.input).attributes
        ):
            return None
        return Kind.SUPPRESSES if declared.ranked else Kind.ROUNDS
    if node.op not in _STOCK:
        return None
    source = node.attr.get("SrcT" if node.op == "Cast" else "T")
    if source and not tf.as_dtype(source.type).is_floating:
        return None
    is_exact = node.op == "Cast" and tf.as_dtype(node.attr["DstT"].type).is_floating
    return None if is_exact else _STOCK[node.op]


def _choice(op: tf.Operation, kind: Kind) -> Choice:
    native, its_forms = forms.by_name().get(op.type, (None, None))
    if native and its_forms and (declared := its_forms.choosing):
        places = nodes.read(native.spec, op, range(len(op.inputs))).inputs
        edges = [(op, x) for name in declared.inputs for x in tf.nest.flatten(places.get(name, []))]
        scores = origin(op.inputs[places[declared.ranked]]) if declared.ranked else None
        return Choice(op, kind, edges, scores, declared.threshold)
    ranked = {Kind.RANKS: 0, Kind.SUPPRESSES: 1}.get(kind)
    return Choice(op, kind, _edges_into(op), None if ranked is None else origin(op.inputs[ranked]))


def _edges_into(op: tf.Operation) -> list[tuple[tf.Operation, int]]:
    """`tf.map_fn` hands its tensors to the loop as lists."""
    sources = (origin(x).op for x in op.inputs)
    return [(x, 0) if x.type == "TensorListFromTensor" else (op, i) for i, x in enumerate(sources)]


def origin(tensor: tf.Tensor) -> tf.Tensor:
    """Returns the tensor of which this one is a copy, or else itself."""
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor


def lists(function: Concrete) -> set[int]:
    """Returns the arguments that reach a native op or a suppression, with no layer on the way."""
    ops = upstream(function.outputs)
    takers = (x for x in ops if x.type in forms.by_name() or _STOCK.get(x.type) is Kind.SUPPRESSES)

    def ends_a_layer(tensor: tf.Tensor) -> bool:
        return bool(re.search("MatMul|Conv[23]|Einsum|ResourceGather", tensor.op.type))

    near = set(
        upstream([x for op in takers for x in op.inputs if not ends_a_layer(x)], ends_a_layer)
    )
    return {index for index, x in enumerate(function.inputs) if x.op in near}


def computed_from_inputs(function: Concrete) -> set[tf.Operation]:
    """Returns the ops whose results depend on the values of the function's arguments."""
    arguments = {x.op for x in function.inputs[: len(graphs.specs_of(function))]}
    found = set(arguments)
    for op in function.graph.get_operations():
        if op.type not in _READS_NO_VALUES and any(x.op in found for x in op.inputs):
            found.add(op)
    return found - arguments


def upstream(
    tensors: Iterable[tf.Tensor], stops_at: Callable[[tf.Tensor], bool] = lambda _: False
) -> list[tf.Operation]:
    """Returns the ops that compute these tensors, each after those that it reads from."""
    waiting, found = list(tensors), set()
    order = waiting[0].graph.get_operations() if waiting else []
    while waiting:
        if (op := waiting.pop().op) not in found:
            found.add(op)
            waiting += (x for x in op.inputs if not stops_at(x))
    return [op for op in order if op in found]
