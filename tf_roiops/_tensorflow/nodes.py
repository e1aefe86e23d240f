"""Reads a node of a native op, in a graph or in a GraphDef, as a `Call`."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core.specs import GRAD, TANGENT, Call, Inputs, Spec


def read(spec: Spec, node: tf.Operation | tf.compat.v1.NodeDef, values: Sequence[Any]) -> Call:
    """`values` stand for the node's inputs, one for one."""
    is_stored = isinstance(node, tf.compat.v1.NodeDef)
    op = node.op if is_stored else node.type

    def attribute(name: str) -> Any:
        return decode(_stored(node, name) if is_stored else node.get_attr(name))

    def length(name: str) -> int:
        stated = attribute(name)
        return stated if isinstance(stated, int) else len(stated)

    inputs = name_inputs(spec, values, length)
    if op not in spec.forward_ops:
        inputs[GRAD if op == spec.gradient_op else TANGENT] = values[-1]
    gradients = attribute("with_respect_to") if op == spec.gradient_op else ()
    return Call(spec, inputs, {name: attribute(name) for name in spec.attributes}, gradients)


def name_inputs(spec: Spec, values: Sequence[Any], length: Callable[[str], int]) -> Inputs:
    """`length` tells how long a list is from the name of its attribute."""
    rest = iter(values)
    return {
        name: [next(rest) for _ in range(length(x.list_attribute))]
        if x.list_attribute
        else next(rest)
        for name, x in spec.inputs.items()
    }


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def _stored(node: tf.compat.v1.NodeDef, attribute: str) -> Any:
    """As `Operation.get_attr`. A SavedModel leaves out an attribute that has its default."""
    definition = tf.compat.v1.get_default_graph().op_def_for_type(node.op)
    value = node.attr.get(attribute, {x.name: x.default_value for x in definition.attr}[attribute])
    if value.HasField("list"):
        return [item for _, items in value.list.ListFields() for item in items]
    return getattr(value, value.WhichOneof("value"))
