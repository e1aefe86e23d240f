"""Calls a native op, or its twin inside `portable()`."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_roiops._core import devices, library, twins
from tf_roiops._core.gradients import Gradients
from tf_roiops._core.portable import is_portable
from tf_roiops._core.specs import Attributes, Inputs, Spec
from tf_roiops._core.tracing import stand_in, trace_specs


class NativeOp:
    """Making one gives TensorFlow the op's gradients.

    `twin` takes the op's inputs and attributes by name, and uses only stock TensorFlow ops.
    """

    def __init__(self, name: str, twin: Callable[..., Any]) -> None:
        self.spec = Spec(name)
        self._native = getattr(library.ops, name)
        self._twin = twin
        Gradients(self.spec, self, twin).register()

    # AutoGraph cannot read the source of a loaded op's wrapper, and would warn of it.
    @tf.autograph.experimental.do_not_convert
    def __call__(self, inputs: Inputs, attributes: Attributes, name: str | None = None) -> Any:
        """Returns the result, or a tuple if the op has several."""
        if is_portable():
            return self._call_twin(inputs, attributes, name)
        devices.warn_once_of_shortcoming()
        try:
            return self._native(**inputs, **attributes, name=name)
        except tf.errors.InvalidArgumentError:
            # Eager calls skip shape inference. Run it now, so that a mistake in shapes or options
            # is the same ValueError as under tracing.
            self._result_specs(inputs, attributes)
            raise

    def _call_twin(self, inputs: Inputs, attributes: Attributes, name: str | None) -> Any:
        specs = self._result_specs(inputs, attributes)
        with tf.name_scope(name or self.spec.name.removeprefix("Roiops")) as scope:

            def finish(spec: tf.TensorSpec, wide: tf.Tensor) -> tf.Tensor:
                result = tf.cast(wide, spec.dtype)
                result.set_shape(spec.shape)
                return tf.identity(result, name=scope)

            results = twins.run(self._twin, inputs, attributes)
            return tf.nest.map_structure(finish, specs, results, check_types=False)

    def _result_specs(self, inputs: Inputs, attributes: Attributes) -> Any:
        """Runs the op's checks on what is known of the inputs, and leaves no node behind."""

        def call() -> Any:
            stand_ins = tf.nest.map_structure(lambda x: stand_in(x.shape, x.dtype), inputs)
            return self._native(**stand_ins, **attributes)

        return trace_specs(call)
