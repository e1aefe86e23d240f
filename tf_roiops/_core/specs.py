"""An op's declaration, checks and result shapes, from the kernels' library: see cc/api/ops.cc."""

import ctypes
import enum
import functools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from tf_roiops._core.library import c_functions
from tf_roiops._core.shapes import NO_RANK, Shape, each, listed, shape_of
from tf_roiops._core.stock import Array

# A value is an array or, for an input that is optional or several, a list of them.
Inputs: TypeAlias = dict[str, Any]
Attributes: TypeAlias = dict[str, Any]
# The last input of a gradient op, and that of a tangent op.
GRAD, TANGENT = "grad", "tangent"


class Role(enum.Enum):
    CONSTANT = "constant"
    LINEAR = "linear"
    SELECTED = "selected"
    POSITION = "position"


class Operand(NamedTuple):
    """See cc/core/operand.h."""

    name: str
    # Empty unless the input is a list.
    list_attribute: str
    gradient_apart: bool
    # Where its channels are if they are first, or 0 if it has none.
    channel_axis: int


class Described(NamedTuple):
    """An array, without its values."""

    dtype: str
    shape: Shape


def describe(inputs: Inputs) -> Inputs:
    def described(array: Array) -> Described:
        return Described(array.dtype.name, shape_of(array))

    return {name: each(described, value) for name, value in inputs.items()}


class Spec:
    def __init__(self, name: str) -> None:
        declared = _ask("declaration", name)
        self.name: str = name
        self.label: str = declared["label"]
        self.inputs = {x["name"]: Operand(**x) for x in declared["inputs"]}
        self.first_input = next(iter(self.inputs))
        self.result = Operand(**declared["results"][0])
        # Each of these is None if there is no such op.
        self.gradient_op, self.tangent_op = (
            name + suffix if name + suffix in declared["ops"] else None
            for suffix in ("Grad", "Tangent")
        )
        self.bytes_op = name + "Bytes" if declared["reads_bytes"] else None
        # The ops that compute its result: itself, and any other for a first input of bytes.
        self.forward_ops = [name, *filter(None, [self.bytes_op])]
        # Each attribute's type, and the default of any that has one, as TensorFlow spells them.
        parts = [text.replace(" = ", ": ").split(": ") for text in declared["attributes"]]
        self.attributes: dict[str, str] = {part[0]: part[1] for part in parts}
        self._defaults = {part[0]: _default(part[2]) for part in parts if part[2:]}

    def spell(self, attributes: Attributes) -> str:
        """Returns the text that cc/core/attributes.h describes."""
        return " ".join(f"{name}={_spell(x)}" for name, x in (self._defaults | attributes).items())

    def roles(self, attributes: Attributes) -> dict[str, Role]:
        return dict(zip(self.inputs, _roles(self.name, self.spell(attributes)), strict=True))

    def plan(self, op: str, described: Inputs, attributes: Attributes) -> list[Described]:
        """Checks a call of one of the spec's ops, and describes its results. Raises ValueError."""
        names = [name for name in (*self.inputs, GRAD, TANGENT) if name in described]
        text = " ".join(_spell_input(name, x) for name in names for x in listed(described[name]))
        return [
            Described(
                dtype, NO_RANK if sizes is None else Shape(None if n < 0 else n for n in sizes)
            )
            for dtype, sizes in _ask("plan", op, self.spell(attributes), text)
        ]


class Call(NamedTuple):
    """One call of an op, or of its gradient or tangent op."""

    spec: Spec
    # With GRAD for the gradient op, or with TANGENT for the tangent op.
    inputs: Inputs
    attributes: Attributes
    # For the gradient op, the inputs whose gradients are its results.
    gradients: Sequence[str] = ()

    @property
    def op(self) -> str:
        spec = self.spec
        if GRAD in self.inputs or TANGENT in self.inputs:
            return str(spec.gradient_op if GRAD in self.inputs else spec.tangent_op)
        return str(spec.bytes_op) if self.holds_bytes else spec.name

    @property
    def holds_bytes(self) -> bool:
        return listed(self.inputs[self.spec.first_input])[0].dtype.name in ("uint8", "bool")

    def by_name(self, gradients: Sequence[Array]) -> Inputs:
        """Takes the results of the gradient op, and shapes each as its input is."""
        rest = iter(gradients)
        return {name: each(lambda _: next(rest), self.inputs[name]) for name in self.gradients}


def _ask(question: str, *arguments: str) -> Any:
    function = getattr(c_functions, f"tf_roiops_{question}")
    function.restype = ctypes.c_char_p
    answer = function(*map(str.encode, arguments)).decode()
    if answer.startswith("!"):
        raise ValueError(answer[1:])
    return json.loads(answer)


@functools.lru_cache(maxsize=1024)
def _roles(op: str, attributes: str) -> list[Role]:
    return list(map(Role, _ask("roles", op, attributes)))


def _default(text: str) -> Any:
    return json.loads(text.replace("'", '"'))


def _spell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_spell, value))
    return str(int(value) if isinstance(value, bool) else value)


def _spell_input(name: str, array: Described) -> str:
    numbers = (-1 if n is None else n for n in (array.shape.rank, *array.shape))
    return f"{name} {array.dtype} {' '.join(map(str, numbers))}"
