"""What the functions and layers need of a framework, besides its arrays' operators and slices.

An adapter's module `stock` has these names. `stock_for` finds the one that suits some arrays.
"""

import contextlib
import contextvars
import functools
import importlib.util
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeAlias

from tf_roiops._core.library import BUILD_INFO

# A tensor of the framework that the arguments belong to.
Array: TypeAlias = Any
# That, a variable, a NumPy array or nested lists of numbers.
TensorLike: TypeAlias = Any
# A Python integer, or what the framework has for a size that it does not know while it traces.
Size: TypeAlias = Any
_Op: TypeAlias = Callable[..., Array]


class Stock(Protocol):
    """A type is given by its name, such as "float32"."""

    # These mean what they do in NumPy. A tie in `minimum` or `maximum` gives its gradient to the
    # first argument, and `reshape` also keeps a size of 0 in an exported file.
    arange: _Op
    full: _Op
    zeros_like: _Op
    reshape: _Op
    expand_dims: _Op
    moveaxis: _Op
    broadcast_to: _Op
    concat: _Op
    stack: _Op
    take: _Op
    where: _Op
    equal: _Op
    minimum: _Op
    maximum: _Op
    round: _Op
    sqrt: _Op
    exp: _Op
    log: _Op
    sin: _Op
    cos: _Op
    atan2: _Op
    sum: _Op
    min: _Op
    all: _Op
    argmin: _Op
    cumsum: _Op
    # Along the last axis.
    softmax: _Op

    def convert(self, value: TensorLike, hint: str | None = None) -> Array:
        """Python's numbers become `hint`, if given. Raises TypeError or ValueError."""

    def cast(self, value: Array | float, dtype: str) -> Array: ...

    def stop_gradient(self, array: Array) -> Array: ...

    def gather_rows(self, table: Array, indices: Array) -> Array:
        """Gathers `[..., M, more...]` by int64 `[..., K]`. With no rows, index 0 gives zeros."""

    def reshape_like(self, values: Array, like: Array, depth: int) -> Array:
        """Gives `values` the shape of `like`, whose rank may be unknown, with another last size."""

    def split(self, array: Array, widths: Sequence[int]) -> list[Array]:
        """Cuts along the last axis."""

    def columns(self, rows: Array, count: int) -> list[Array]:
        """Unstacks the last axis."""

    # What is known while tracing, and checks of what is not.

    def known_value(self, array: Array) -> Any:
        """Returns a NumPy array, or None."""

    def sizes(self, array: Array, rank: int | None = None) -> list[Size]: ...

    def is_symbolic_size(self, value: Any) -> bool:
        """Whether it is a size that is not known, and is no array."""

    def at_least(self, size: Size, least: int) -> Size: ...

    def with_shape(self, name: str, array: Array, expected: Sequence[Size]) -> Array:
        """For sizes that its caller could not compare. A compiler may drop the check."""

    def with_columns(self, name: str, rows: Array, count: int) -> Array:
        """The same for the last axis alone."""

    def checked(self, array: Array, holds: Array, *message: Any) -> Array:
        """Passes `array` on, or fails unless `holds`. A compiler may drop the check."""

    def as_position(self, array: Array) -> Array:
        """Keeps an array, and what it is computed from and for, out of quantisation."""

    def name_scope(self, name: str) -> contextlib.AbstractContextManager[Any]: ...

    # The native ops.

    def call(self, op: Any, inputs: Any, attributes: Any, name: str | None) -> Any:
        """Calls a `NativeOp` for a user."""

    def run(self, call: Any) -> Any:
        """Makes a `Call` as it is. A gradient op gives its results by name."""

    # For the layers.

    def convolve(self, features: Array, kernel: Array, bias: Array, window: Any) -> Array:
        """An ordinary convolution with channels last. `window` is from `window_attributes`."""

    def stand_in(self, shape: Any = None, dtype: str = "float32") -> Array:
        """Inside `result_shapes`, returns an array with no values. Its default rank is 4."""

    def result_shapes(self, function: Callable[[], Any]) -> Any:
        """Returns the shapes of what `function` gives, and runs no kernel."""

    def shapes_only(self) -> contextlib.AbstractContextManager[None]:
        """Says that Keras is tracing a layer for its shapes, so a size may have no value."""

    def supports_jit(self) -> bool: ...

    # For ragged tensors, which only TensorFlow has to unpack. See _tensorflow/ragged.py.
    unpack_ragged: Callable[..., tuple[Array, Array]]
    RaggedWatch: Any


_FRAMEWORKS = {"tensorflow": "tensorflow", "jax": "jax", "jaxlib": "jax"}
# Where values that belong to no framework go. A layer sets it to Keras' back end.
DEFAULT_FRAMEWORK = contextvars.ContextVar("framework", default="")


@functools.cache
def is_installed(framework: str) -> bool:
    return importlib.util.find_spec(framework) is not None


@functools.cache
def stock_of(framework: str) -> Stock:
    return importlib.import_module(f"tf_roiops._{framework}.stock")


def stock_for(*values: TensorLike) -> Stock:
    """Returns the stock ops of the framework whose arrays the values are, or hold.

    TensorFlow goes first, since it reads JAX's arrays, and JAX would cut a tensor off its tape.
    """
    found = _framework_in(values) or DEFAULT_FRAMEWORK.get()
    return stock_of(found or ("tensorflow" if uses_tensorflow() else "jax"))


@functools.cache
def uses_tensorflow() -> bool:
    """Where JAX is missing, it is also TensorFlow that the import asks for."""
    return (bool(BUILD_INFO["adapters"]) and is_installed("tensorflow")) or not is_installed("jax")


def _framework_in(values: Iterable[Any]) -> str | None:
    found = None
    for value in values:
        if isinstance(value, list | tuple | dict):
            found = _framework_in(value.values() if isinstance(value, dict) else value) or found
        else:
            kind: type = type(value)
            found = _framework_of(kind) or found
        if found == "tensorflow":
            break
    return found


@functools.cache
def _framework_of(kind: type) -> str | None:
    """Goes by names, since neither framework need be installed."""
    parts = kind.__module__.split(".")
    if parts[0] == "keras":  # A variable's class lies in the folder of its back end.
        return next(filter(None, map(_FRAMEWORKS.get, parts)), None)
    # TensorFlow's shapes and types are no arrays.
    return _FRAMEWORKS.get(parts[0]) if hasattr(kind, "dtype") else None
