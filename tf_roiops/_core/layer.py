"""What every layer needs to keep positions exact and to tell Keras the truth."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_roiops._core import devices, tensors

register = keras.saving.register_keras_serializable(package="tf_roiops")


class OpLayer(keras.layers.Layer):
    """A layer whose `options` are its config."""

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        if keras.backend.backend() != "tensorflow":
            raise RuntimeError(
                f"{type(self).__name__} needs Keras' TensorFlow back end, got "
                f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow."
            )
        # Autocast would round positions to 16 bits along with the values.
        super().__init__(**{**kwargs, "autocast": False})
        # Keras would refuse tensors written as nested lists of numbers.
        self._allow_non_tensor_positional_args = True
        self.supports_jit = devices.supports_jit()
        self._option_names = tuple(options)
        for name, value in options.items():
            # Keras would wrap a list or dict in a tracker, and save it as if it had weights.
            object.__setattr__(self, name, _plain(value))

    def _options(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names or self._option_names}

    def _cast(self, name: str, values: Any) -> Any:
        """Does autocast's job for one argument."""
        return tensors.cast(tensors.real_tensor(name, values), tf.as_dtype(self.compute_dtype))

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> keras.KerasTensor:
        # Traces `call`, so that the op checks every argument while the model is being built.
        return keras.Operation.compute_output_spec(self, *args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._options()}


def _plain(value: Any) -> Any:
    """Gives an option the one form that it also has after a trip through JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value
