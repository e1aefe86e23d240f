"""Calls a native op, or its twin inside `portable()`."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import tensorflow as tf

from tf_roiops._core import channels, devices, library, tensors, twins, vectorizing
from tf_roiops._core.eager import BoundedKernels, Restate
from tf_roiops._core.gradients import Gradients
from tf_roiops._core.misfits import Misfit
from tf_roiops._core.portable import is_portable
from tf_roiops._core.specs import Attributes, Inputs, Role, Spec
from tf_roiops._core.tracing import stand_in, trace_specs


class Choosing(NamedTuple):
    """How the least rounding of an op's inputs can make its result jump, for the exporters."""

    inputs: tuple[str, ...]
    # If the op keeps the best of some candidates, the input that ranks them.
    ranked: str | None = None
    # An attribute that the op compares its own arithmetic with.
    threshold: str | None = None
    applies: Callable[[Attributes], bool] = lambda _: True


class NativeOp:
    """Making one gives TensorFlow the op's gradients, and its rule for vectorising.

    Args:
        twin: Takes the op's inputs and attributes by name, and uses only stock TensorFlow ops.
        layer: The name of the op's layer, for a message.
        fold: Turns a loop over the op into one call. Without it, TensorFlow runs the loop.
        onnx: As `twin`, after an opset, and may use ONNX's own nodes. Returns None if it cannot.
        litert: As `twin`, in the form that suits LiteRT. Returns None if the twin does.
        output_to_front: Takes the twin's output and arguments, if channels first is another order.
        choosing: For an op whose result is not continuous in its inputs.
        restate: For eager calls whose options keep changing. See `eager`.
    """

    # By the name of each op that computes a result.
    BY_NAME: ClassVar[dict[str, "NativeOp"]] = {}

    def __init__(
        self,
        name: str,
        twin: Callable[..., Any],
        *,
        layer: str,
        fold: vectorizing.Rule | None = None,
        misfits: Sequence[Misfit] = (),
        onnx: Callable[..., Any] = lambda *_, **__: None,
        litert: Callable[..., Any] = lambda **_: None,
        output_to_front: Callable[..., tf.Tensor] | None = None,
        choosing: Choosing | None = None,
        restate: Restate | None = None,
    ) -> None:
        self.spec = Spec(name)
        self.choosing = choosing
        self._native = getattr(library.ops, name)
        forms = (channels.around(self.spec, x, output_to_front) for x in (twin, onnx, litert))
        self._twin, self._onnx, self._litert = forms
        self._layer, self._misfits = layer, misfits
        self._run = BoundedKernels(self._native, restate)
        self._run_on_bytes = self.spec.bytes_op and BoundedKernels(
            getattr(library.ops, self.spec.bytes_op), restate
        )
        self.BY_NAME.update(dict.fromkeys(self.spec.forward_ops, self))
        Gradients(self.spec, self, self._twin).register()
        if fold:
            vectorizing.register(self.spec, fold)

    def reading_arguments(self) -> contextlib.AbstractContextManager[None]:
        return tensors.reading_arguments(self._layer)

    # AutoGraph cannot read the source of a loaded op's wrapper, and would warn of it.
    @tf.autograph.experimental.do_not_convert
    def __call__(self, inputs: Inputs, attributes: Attributes, name: str | None = None) -> Any:
        """Returns the result, or a tuple if the op has several."""
        if is_portable():
            return self._call_twin(self._twin, inputs, attributes, name)
        devices.warn_once_of_shortcoming()
        try:
            if self._run_on_bytes and self._holds_bytes(inputs):
                return self._run_on_bytes(inputs, attributes, name)
            return self._run(inputs, attributes, name)
        except (tf.errors.InvalidArgumentError, ValueError):
            # Eager calls skip shape inference. Run it now, so that a mistake in shapes or options
            # is the same ValueError as under tracing, and names a likely cure.
            self._result_specs(self._in_floats(inputs), attributes)
            raise

    def _holds_bytes(self, inputs: Inputs) -> bool:
        first = inputs[self.spec.first_input]
        return (first[0] if isinstance(first, list) else first).dtype in tensors.BYTES

    def _in_floats(self, inputs: Inputs) -> Inputs:
        first = self.spec.first_input
        return inputs | {first: tensors.bytes_to_floats(inputs[first])}

    def trace_for_onnx(self, inputs: Inputs, attributes: Attributes, opset: int) -> Any:
        return self._call_form(functools.partial(self._onnx, opset), inputs, attributes)

    def trace_for_litert(self, inputs: Inputs, attributes: Attributes) -> Any:
        token = twins.FOR_LITERT.set(True)
        try:
            return self._call_form(self._litert, inputs, attributes)
        finally:
            twins.FOR_LITERT.reset(token)

    def _call_form(self, form: Callable[..., Any], inputs: Inputs, attributes: Attributes) -> Any:
        def best(**arguments: Any) -> Any:
            own = form(**arguments)
            return self._twin(**arguments) if own is None else own

        return self._call_twin(best, inputs, attributes, None)

    def _call_twin(
        self, twin: Callable[..., Any], inputs: Inputs, attributes: Attributes, name: str | None
    ) -> Any:
        inputs = self._in_floats(inputs)
        specs = self._result_specs(inputs, attributes)
        with tf.name_scope(name or self.spec.name.removeprefix("Roiops")) as scope:

            def finish(spec: tf.TensorSpec, wide: tf.Tensor) -> tf.Tensor:
                result = tf.cast(wide, spec.dtype)
                result.set_shape(spec.shape)
                return tf.identity(result, name=scope)

            declared = self.spec.declared(attributes)
            positions = [x for x in inputs if declared[x].role in (Role.POSITION, Role.CONSTANT)]
            results = twins.run(twin, twins.marked(inputs, positions), attributes)
            return tf.nest.map_structure(finish, specs, results, check_types=False)

    def _result_specs(self, inputs: Inputs, attributes: Attributes) -> Any:
        """Runs the op's checks on what is known of the inputs, and leaves no node behind."""
        try:
            return self._trace(inputs, attributes)
        except ValueError as error:
            for misfit in self._misfits:
                with contextlib.suppress(ValueError):
                    self._trace(misfit.undone(inputs), attributes)
                    break
            else:
                raise
            raise ValueError(f"{error} {misfit.cure}") from None

    def _trace(self, inputs: Inputs, attributes: Attributes) -> Any:
        def call() -> Any:
            stand_ins = tf.nest.map_structure(lambda x: stand_in(x.shape, x.dtype), inputs)
            return self._native(**stand_ins, **attributes)

        return trace_specs(call)
