"""Reads what the native library declares of an op: see cc/core/spec.h."""

import ctypes
import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

from tf_roiops._core import library
from tf_roiops._core.library import c_functions

# A value is a tensor or, for an input that is optional or several, a list of them.
Inputs: TypeAlias = dict[str, Any]
Attributes: TypeAlias = dict[str, Any]

c_functions.tf_roiops_roles.restype = ctypes.c_char_p


class Role(enum.Enum):
    CONSTANT = "constant"
    LINEAR = "linear"
    SELECTED = "selected"
    POSITION = "position"


class Declared(NamedTuple):
    role: Role
    gradient_apart: bool


@functools.cache
def _definition(name: str) -> Any:
    """Returns None if there is no such op."""
    return tf.Graph().op_def_for_type(name) if hasattr(library.ops, name) else None


class Spec:
    def __init__(self, name: str) -> None:
        definition = _definition(name)
        arguments = definition.input_arg
        self.name, self.output = name, definition.output_arg[0].name
        self.has_gradient = _definition(name + "Grad") is not None
        self.has_tangent = _definition(name + "Tangent") is not None
        # The ops that compute its result: itself, and any other for a first input of bytes.
        self.bytes_op = name + "Bytes" if _definition(name + "Bytes") else None
        self.forward_ops = [name, *filter(None, [self.bytes_op])]
        # In order. The value is the attribute that says how long a list is, or "" for one tensor.
        self.inputs: dict[str, str] = {x.name: x.number_attr or x.type_list_attr for x in arguments}
        self.first_input: str = arguments[0].name
        inferred = {*self.inputs.values(), *(x.type_attr for x in arguments)}
        self.attributes: list[str] = [x.name for x in definition.attr if x.name not in inferred]
        self.flags: list[str] = [x.name for x in definition.attr if x.type == "bool"]

    def declared(self, attributes: Attributes) -> dict[str, Declared]:
        """Returns what holds for each input, under attributes that the op has accepted."""
        text = " ".join(f"{name}={_spell(value)}" for name, value in attributes.items())
        return dict(zip(self.inputs, _declared(self.name, text), strict=True))

    def channel_axis(self, operand: str) -> int:
        """Returns where an input or result has its channels if they are first, or 0 if nowhere."""
        return int(c_functions.tf_roiops_channel_axis(self.name.encode(), operand.encode()))

    def read_inputs(self, node: tf.Operation, values: Sequence[Any]) -> Inputs:
        """Names `values`, which stand for a node's inputs one for one."""
        return self.name_inputs(values, lambda name: _length(node.get_attr(name)))

    def read_stored_inputs(self, node: tf.compat.v1.NodeDef, values: Sequence[Any]) -> Inputs:
        return self.name_inputs(values, lambda name: _length(_stored(node, name)))

    def name_inputs(self, values: Sequence[Any], length: Callable[[str], int]) -> Inputs:
        """`length` tells how long a list is from the name of its attribute."""
        remaining = iter(values)
        inputs: Inputs = {}
        for name, list_attribute in self.inputs.items():
            if list_attribute:
                inputs[name] = [next(remaining) for _ in range(length(list_attribute))]
            else:
                inputs[name] = next(remaining)
        return inputs

    def read_attributes(self, node: tf.Operation) -> Attributes:
        return {name: decode(node.get_attr(name)) for name in self.attributes}

    def read_stored_attributes(self, node: tf.compat.v1.NodeDef) -> Attributes:
        return {name: decode(_stored(node, name)) for name in self.attributes}


def _length(stated: int | list[Any]) -> int:
    return stated if isinstance(stated, int) else len(stated)


def _stored(node: tf.compat.v1.NodeDef, attribute: str) -> Any:
    """As `Operation.get_attr`. A SavedModel leaves out an attribute that has its default."""
    defaults = {x.name: x.default_value for x in _definition(node.op).attr}
    value = node.attr.get(attribute, defaults[attribute])
    if value.HasField("list"):
        return [item for _, items in value.list.ListFields() for item in items]
    return getattr(value, value.WhichOneof("value"))


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def _spell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_spell, value))
    return str(int(value) if isinstance(value, bool) else value)


@functools.lru_cache(maxsize=1024)
def _declared(name: str, attributes: str) -> list[Declared]:
    text = c_functions.tf_roiops_roles(name.encode(), attributes.encode())
    if text is None:
        raise ValueError(f"{name} does not accept the attributes {attributes}.")
    words = (word.partition("/") for word in text.decode().split())
    return [Declared(Role(role), bool(apart)) for role, _, apart in words]
