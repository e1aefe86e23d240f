"""What every layer needs to keep positions exact and to tell Keras the truth."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np

from tf_roiops._core import rounding
from tf_roiops._core.reading import BYTES, ONE_CALL_EACH, Reader, is_several_maps
from tf_roiops._core.shapes import ShapeLike, is_integer, type_of
from tf_roiops._core.stock import DEFAULT_FRAMEWORK, Stock, stock_of

register = keras.saving.register_keras_serializable(package="tf_roiops")
# A key of the config. A version that took a layer's positions in 16 bits did not store it.
_REFUSES_ROUNDED = "refuses_rounded_positions"
# Such a version stored these keys of Keras', and every option but the one that came after it.
_ALWAYS_STORED, _LATER_OPTIONS = {"name", "trainable", "dtype"}, {"box_gradients"}


class OpLayer(keras.layers.Layer):
    """A layer whose `options` are its config."""

    # Whether a call takes positions that `rounding` may refuse.
    _takes_positions = False
    # Whether a released version of the layer took them in 16 bits.
    _once_took_rounded = False

    def __init__(self, options: dict[str, Any], **kwargs: Any) -> None:
        if keras.backend.backend() not in ("tensorflow", "jax"):
            raise RuntimeError(
                f"{type(self).__name__} needs Keras' TensorFlow or JAX back end, got "
                f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow, or jax."
            )
        self._refuses_rounded = kwargs.pop(_REFUSES_ROUNDED, True)
        if options.get("data_format", "") is None:
            options = options | {"data_format": keras.config.image_data_format()}
        # Autocast would round positions to 16 bits along with the values.
        super().__init__(**{**kwargs, "autocast": False})
        # Keras would refuse tensors written as nested lists of numbers.
        self._allow_non_tensor_positional_args = True
        self.supports_jit = self._stock.supports_jit()
        self._option_names = tuple(options)
        for name, value in options.items():
            # Keras would wrap a list or dict in a tracker, and save it as if it had weights.
            object.__setattr__(self, name, _plain(value))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        token = DEFAULT_FRAMEWORK.set(keras.backend.backend())
        try:
            return super().__call__(*args, **kwargs)
        finally:
            DEFAULT_FRAMEWORK.reset(token)

    def _options(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names or self._option_names}

    @property
    def _stock(self) -> Stock:
        return stock_of(keras.backend.backend())

    @property
    def _read(self) -> Reader:
        return Reader(self._stock, type(self).__name__)

    def _cast(
        self, name: str, values: Any, *, exactly: bool = False, or_bytes: bool = False
    ) -> Any:
        """Does autocast's job for one map.

        Args:
            exactly: Wide integers go no lower than float32, since they may be labels.
            or_bytes: As that, for an op that reads bytes as they are. Its result then needs
                `_in_compute_type`.
        """
        if is_several_maps(values):
            return values  # For the function to refuse, with its own cure.
        given, dtype = self._read.dense(name, values), self.compute_dtype
        if dtype != "float64" and or_bytes and type_of(given) in BYTES:
            return given
        is_wide_integer = is_integer(given) and not given.dtype.name.endswith("int8")
        if dtype != "float64" and (exactly or or_bytes) and is_wide_integer:
            dtype = "float32"
        return self._stock.cast(self._read.map(name, given), dtype)

    def _in_compute_type(self, result: Any, maps: Any) -> Any:
        """Takes an op's result, and the map that the op was given."""
        return self._stock.cast(result, self.compute_dtype) if type_of(maps) in BYTES else result

    def _positions(self, positions: Any) -> Any:
        """Lets a layer that an earlier version stored give the results that it gave then."""
        if self._refuses_rounded:
            return positions
        return rounding.accept(positions)

    def _output_shape(self, *shapes: ShapeLike | None) -> Any:
        """Also checks the options, so that a bad one can fail on the line that gives it."""
        return self._traced(lambda stand_in: self.call(*map(stand_in, shapes)))

    def _traced(self, function: Callable[[Any], Any]) -> Any:
        """Returns the shapes of what `function` gives. It gets `Stock.stand_in` to make inputs."""
        return self._stock.result_shapes(lambda: function(self._stock.stand_in))

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        # Traces `call`, so that the op checks every argument while the model is being built.
        with self._stock.shapes_only():
            return keras.Operation.compute_output_spec(self, *args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        stored = {_REFUSES_ROUNDED: self._refuses_rounded} if self._takes_positions else {}
        return {**super().get_config(), **self._options(), **stored}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        layer = super().from_config(config)
        if cls._once_took_rounded and _REFUSES_ROUNDED not in config:
            # A config that was written by hand lacks some of these.
            stored = _ALWAYS_STORED.union(layer._option_names) - _LATER_OPTIONS
            layer._refuses_rounded = not stored <= config.keys()
        return layer


def size_symbol(size: Any) -> Any:
    """While a model is built, a `Lambda` claims to give floats even if it gives a shape."""
    if isinstance(size, list | tuple):
        return type(size)(map(size_symbol, size))
    is_symbol = isinstance(size, keras.KerasTensor)
    return keras.KerasTensor(size.shape, "int32") if is_symbol else size


def refuse_several_shapes(name: str, shape: Any, cure: str = ONE_CALL_EACH) -> None:
    """For `build`, which Keras gives a shape for each map of a list before any op has seen them."""
    if not all(size is None or isinstance(size, int) for size in shape):
        raise TypeError(f"{name} must be one tensor, got {len(shape)} maps. {cure}")


def _plain(value: Any) -> Any:
    """Gives an option the one form that it also has after a trip through JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value
