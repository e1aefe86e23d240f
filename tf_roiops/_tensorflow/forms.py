"""The other forms of a native op: its twin, and what it becomes in an exported file.

Each family's package `forms` has `FORMS`, which gives them by the op's name.
"""

import dataclasses
import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tf_roiops._core import channels
from tf_roiops._core.library import PACKAGE
from tf_roiops._core.native_op import NativeOp
from tf_roiops._core.shapes import each
from tf_roiops._core.specs import GRAD, Attributes, Call, Inputs, Role
from tf_roiops._tensorflow import twins
from tf_roiops._tensorflow.eager import Restate
from tf_roiops._tensorflow.twins import Purpose


class Choosing(NamedTuple):
    """How the least rounding of an op's inputs can make its result jump, for the exporters."""

    inputs: tuple[str, ...]
    # If the op keeps the best of some candidates, the input that ranks them.
    ranked: str | None = None
    # An attribute that the op compares its own arithmetic with.
    threshold: str | None = None
    applies: Callable[[Attributes], bool] = lambda _: True


@dataclasses.dataclass(frozen=True)
class Forms:
    # Takes the op's inputs and attributes by name, with channels last, and uses only stock ops.
    twin: Callable[..., Any]
    # As `twin`, after an opset, and may use ONNX's own nodes. Returns None if it cannot.
    onnx: Callable[..., Any] | None = None
    # As `twin`, in the form that suits LiteRT. Returns None if the twin does.
    litert: Callable[..., Any] | None = None
    # Takes the twin's output and arguments, if channels first is more than a transpose of it.
    output_to_front: Callable[..., tf.Tensor] | None = None
    # For an op whose result is not continuous in its inputs.
    choosing: Choosing | None = None
    # For eager calls whose options keep changing.
    restate: Restate | None = None


@functools.cache
def by_name() -> dict[str, tuple[NativeOp, Forms]]:
    """Has the name of each op that computes a result, from floats or from bytes."""
    found: dict[str, Forms] = {}
    for folder in sorted(PACKAGE.glob("_*/forms")):
        found |= importlib.import_module(f"tf_roiops.{folder.parent.name}.forms").FORMS
    ops = [(op, found[name]) for name, op in NativeOp.BY_NAME.items()]
    return {name: (op, forms) for op, forms in ops for name in op.spec.forward_ops}


def as_twin(call: Call, name: str | None = None) -> tf.Tensor:
    return _traced(call, None, Purpose.PORTABLE, name)


def for_onnx(call: Call, opset: int) -> tf.Tensor:
    own = by_name()[call.spec.name][1].onnx
    return _traced(call, own and functools.partial(own, opset), Purpose.PORTABLE)


def for_litert(call: Call) -> Any:
    """Also takes a call of a gradient op, and returns its results in order."""
    if not call.gradients:
        return _traced(call, by_name()[call.spec.name][1].litert, Purpose.LITERT)
    # LiteRT's own forms use ops that have no gradient.
    return tf.nest.flatten(_gradients(call, Purpose.PORTABLE))


def second_derivatives(call: Call, upstream: Inputs) -> Inputs:
    """No kernel has those of positions, but TensorFlow can differentiate stock ops twice."""
    roles = call.spec.roles(call.attributes)
    names = [name for name in call.inputs if roles.get(name) is not Role.CONSTANT]
    with tf.GradientTape() as tape:
        sources = _watched_copies(tape, call, names)
        first = _gradients(call._replace(inputs=call.inputs | sources), Purpose.DERIVATIVES)
    given = tf.nest.flatten([upstream[name] for name in call.gradients])
    return dict(tape.gradient(tf.nest.flatten(first), sources, given, "zero"))


def _gradients(call: Call, purpose: Purpose) -> list[Any]:
    grad, inputs = call.inputs[GRAD], {name: call.inputs[name] for name in call.spec.inputs}
    with tf.GradientTape() as tape:
        sources = _watched_copies(tape, call, call.gradients)
        forward = Call(call.spec, inputs | sources, call.attributes)
        output = tf.cast(_run(forward, None, purpose), grad.dtype)
    found = tape.gradient(output, [sources[name] for name in call.gradients], grad, "zero")
    return [each(tf.convert_to_tensor, gradient) for gradient in found]


def _watched_copies(tape: tf.GradientTape, call: Call, names: Any) -> Inputs:
    """Without copies, a tensor that is given for two arguments would get both gradients twice."""
    copies = {name: each(tf.identity, call.inputs[name]) for name in names}
    tape.watch(copies)
    return copies


def _traced(
    call: Call, own: Callable[..., Any] | None, purpose: Purpose, name: str | None = None
) -> tf.Tensor:
    """Stands in for the native op, with its checks and with its result's type and shape."""
    planned = by_name()[call.spec.name][0].plan(call.inputs, call.attributes)
    with tf.name_scope(name or call.spec.name.removeprefix("Roiops")) as scope:
        roles = call.spec.roles(call.attributes)
        exact = [x for x in roles if roles[x] in (Role.POSITION, Role.CONSTANT)]
        marked = {x: each(twins.as_position, call.inputs[x]) for x in exact}
        wide = _run(call._replace(inputs=call.inputs | marked), own, purpose)
        result = tf.cast(wide, planned.dtype)
        result.set_shape(None if planned.shape.rank is None else list(planned.shape))
        return tf.identity(result, name=scope)


def _run(call: Call, own: Callable[..., Any] | None, purpose: Purpose) -> tf.Tensor:
    spec, forms = call.spec, by_name()[call.spec.name][1]

    def in_either_format(channels_first: bool = False, **arguments: Any) -> tf.Tensor:
        for name, operand in spec.inputs.items():
            if channels_first and operand.channel_axis:
                move = functools.partial(channels.to_back, axis=operand.channel_axis)
                arguments[name] = each(move, arguments[name])
        output = own(**arguments) if own else None
        output = forms.twin(**arguments) if output is None else output
        if channels_first and forms.output_to_front:
            return forms.output_to_front(output, **arguments)
        return channels.to_front(output, spec.result.channel_axis) if channels_first else output

    return twins.run(in_either_format, call.inputs, call.attributes, purpose)
