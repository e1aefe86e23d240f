"""JAX's side of _core/stock.py."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import numpy as jnp

from tf_roiops._core.shapes import ShapeLike, as_shape, is_known
from tf_roiops._core.stock import Size, TensorLike
from tf_roiops._jax import primitives

call, run = primitives.call, primitives.run
reshape, moveaxis, expand_dims = jnp.reshape, jnp.moveaxis, jnp.expand_dims
zeros_like, broadcast_to = jnp.zeros_like, jnp.broadcast_to
concat, stack, where, equal = jnp.concatenate, jnp.stack, jnp.where, jnp.equal
round, sqrt, exp, log = jnp.round, jnp.sqrt, jnp.exp, jnp.log
sin, cos, atan2 = jnp.sin, jnp.cos, jnp.atan2
sum, min, all, argmin, cumsum = jnp.sum, jnp.min, jnp.all, jnp.argmin, jnp.cumsum
softmax, stop_gradient, name_scope = jax.nn.softmax, jax.lax.stop_gradient, jax.named_scope

(_UNKNOWN,) = jax.export.symbolic_shape("unknown", constraints=["unknown >= 2"])
# True while a layer is traced only for the shapes of its results.
_SHAPES_ONLY = contextvars.ContextVar("shapes_only", default=False)


def convert(value: TensorLike, hint: str | None = None) -> jax.Array:
    if isinstance(value, jax.Array):
        return value
    leaves = jax.tree.leaves(value)
    if any(isinstance(x, jax.core.Tracer) or is_symbolic_size(x) for x in leaves):
        return jnp.asarray(value)
    if hasattr(value, "__jax_array__"):  # A variable of Keras'.
        return jnp.asarray(value.__jax_array__())
    array = given = np.asarray(value)
    if array.dtype.kind in "OSU":
        raise TypeError(f"got {value!r}")
    if any(isinstance(x, jax.Array | np.ndarray) for x in leaves):
        pass  # Only Python's numbers have no type of their own.
    elif hint and (not array.size or np.can_cast(array.dtype, jnp.dtype(hint), "same_kind")):
        array = array.astype(hint) if array.dtype != bool else array
    elif not hasattr(value, "dtype") and array.dtype == np.float64:
        array = array.astype(np.float32)
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if dtype != array.dtype and given.dtype.kind in "iu" and (array.astype(dtype) != given).any():
        raise ValueError(f"it has integers that {dtype} does not hold, which need jax_enable_x64")
    # Even under jit, the values stay known.
    with jax.ensure_compile_time_eval():
        return jnp.asarray(array, dtype)


def cast(value: Any, dtype: str) -> jax.Array:
    """Without `jax_enable_x64`, a type of 64 bits stands for that of 32."""
    narrow = jax.dtypes.canonicalize_dtype(dtype)
    if getattr(value, "dtype", None) == np.uint32 and narrow != dtype == "int64":
        value = jnp.minimum(value, np.iinfo(narrow).max)  # It must not turn into padding.
    return jnp.asarray(value, narrow)


def arange(count: Size, dtype: str = "int32") -> jax.Array:
    return jnp.arange(_dimension(count), dtype=jax.dtypes.canonicalize_dtype(dtype))


def full(shape: Sequence[Size], value: Any) -> jax.Array:
    dtype = {int: "int32", float: "float32"}.get(type(value))
    return jnp.full(list(map(_dimension, shape)), value, dtype)


def take(array: jax.Array, indices: Any, axis: int = 0) -> jax.Array:
    return jnp.take(array, indices, axis, mode="clip")


def gather_rows(table: jax.Array, indices: jax.Array) -> jax.Array:
    if table.shape[indices.ndim - 1] == 0:
        return jnp.zeros((*indices.shape, *table.shape[indices.ndim :]), table.dtype)
    spread = indices[(..., *[None] * (table.ndim - indices.ndim))]
    return jnp.take_along_axis(table, spread, indices.ndim - 1, mode="clip")


def minimum(first: Any, second: Any) -> jax.Array:
    return jnp.where((first <= second) | (first != first), first, second)


def maximum(first: Any, second: Any) -> jax.Array:
    return jnp.where((first >= second) | (first != first), first, second)


def reshape_like(values: jax.Array, like: jax.Array, depth: int) -> jax.Array:
    return values.reshape(*like.shape[:-1], depth)


def split(array: jax.Array, widths: Sequence[int]) -> list[jax.Array]:
    return list(jax.lax.split(array, widths, array.ndim - 1))


def columns(rows: jax.Array, count: int) -> list[jax.Array]:
    return [rows[..., column] for column in range(count)]


def known_value(array: jax.Array) -> Any:
    return None if isinstance(array, jax.core.Tracer) else np.asarray(array)


def sizes(array: jax.Array, rank: int | None = None) -> list[Size]:
    return list(array.shape)


def is_symbolic_size(value: Any) -> bool:
    return bool(jax.export.is_symbolic_dim(value))


def at_least(size: Size, least: int) -> Size:
    return jax.core.max_dim(size, least)


def with_shape(name: str, array: jax.Array, expected: Sequence[Size]) -> jax.Array:
    """Only symbols can differ here. If they stand for equal sizes, this pads by nothing."""
    if array.shape == tuple(expected):
        return array
    widths = [(0, wanted - size, 0) for size, wanted in zip(array.shape, expected, strict=True)]
    return jax.lax.pad(array, np.zeros((), array.dtype), widths)


def with_columns(name: str, rows: jax.Array, count: int) -> jax.Array:
    return with_shape(name, rows, [*rows.shape[:-1], count])


def checked(array: jax.Array, holds: jax.Array, *message: Any) -> jax.Array:
    if not isinstance(holds, jax.core.Tracer) and not holds:
        raise ValueError(" ".join(map(str, message)) + ".")
    return array


def as_position(array: jax.Array) -> jax.Array:
    return array


def convolve(features: jax.Array, kernel: jax.Array, bias: jax.Array, window: Any) -> jax.Array:
    pads = window["explicit_padding"]
    padding = [pads[:2], pads[2:]] if window["padding"] == "EXPLICIT" else window["padding"]
    axes = "NHWC", "HWIO", "NHWC"
    sums = jax.lax.conv_general_dilated(
        features, kernel, window["strides"], padding, None, None, axes
    )
    return sums + bias


def stand_in(shape: ShapeLike | None = None, dtype: str = "float32") -> jax.Array:
    sizes = [None] * 4 if shape is None else shape
    return jnp.zeros([_UNKNOWN if size is None else size for size in sizes], dtype)


def result_shapes(function: Callable[[], Any]) -> Any:
    with shapes_only():
        return jax.tree.map(lambda x: tuple(as_shape(x.shape)), jax.eval_shape(function))


@contextlib.contextmanager
def shapes_only() -> Iterator[None]:
    token = _SHAPES_ONLY.set(True)
    try:
        yield
    finally:
        _SHAPES_ONLY.reset(token)


def _dimension(size: Size) -> Size:
    if is_known(size) or is_symbolic_size(size):
        return size
    if not isinstance(size, jax.core.Tracer):
        return int(size)
    if _SHAPES_ONLY.get():
        return _UNKNOWN
    raise TypeError(
        "Under jax.jit, the size of a result must be Python integers, and not an array. Pass "
        "images.shape[1:3], or make the size a static argument."
    )


def supports_jit() -> bool:
    return True


class RaggedWatch:
    """JAX has no ragged arrays."""

    def __init__(self) -> None:
        self.declared: set[bool] = set()

    def see(self, boxes: TensorLike, has_counts: bool) -> None:
        pass
