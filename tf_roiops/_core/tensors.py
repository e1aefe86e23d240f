"""Converts users' arrays to the types that the native ops take."""

import contextlib
import numbers
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from tf_roiops._core import arguments, channels, rounding
from tf_roiops._core.sizes import Size

# Anything that tf.convert_to_tensor takes.
TensorLike: TypeAlias = Any
ONE_CALL_EACH = "Make one call for each."
SIDES_OF_MAP_OR_VOLUME = (
    "(height, width) or (depth, height, width), without PyTorch's batch and channels"
)
# The types of map that some ops read as they are, to give float32.
BYTES = (tf.uint8, tf.bool)


class SymbolicError(TypeError):
    """An argument is a placeholder of Keras', which holds no values."""


@contextlib.contextmanager
def reading_arguments(layer: str | None) -> Iterator[None]:
    """Sends a user who is building a Keras model to the function's layer, if it has one."""
    try:
        yield
    except SymbolicError as error:
        cure = "Call it inside a layer of your own."
        if layer:
            cure = (
                f"In a Functional model use tf_roiops.layers.{layer}, or call the function inside "
                "a layer of your own."
            )
        raise TypeError(f"{error} {cure}") from None


def real_tensor(name: str, value: TensorLike, hint: tf.DType | None = None) -> tf.Tensor:
    """Converts to a dense tensor of floats or integers. Python numbers become `hint`, if given."""
    tensor = dense(name, value, hint)
    if not (tensor.dtype.is_floating or tensor.dtype.is_integer):
        raise TypeError(f"{name} must hold floats or integers, got {tensor.dtype.name}.")
    return tensor


def dense(name: str, value: TensorLike, hint: tf.DType | None = None) -> tf.Tensor:
    if isinstance(value, tf.Tensor):
        return value
    try:
        return tf.convert_to_tensor(value, dtype_hint=None if hasattr(value, "dtype") else hint)
    except (TypeError, ValueError, tf.errors.InvalidArgumentError) as error:
        parts = tf.nest.flatten(value)
        if any(isinstance(x, keras.KerasTensor) for x in parts):
            raise SymbolicError(f"{name} is a KerasTensor, which a function cannot take.") from None
        if any(isinstance(x, tf.RaggedTensor) for x in parts):
            raise TypeError(f"{name} must be dense. Pad it with {name}.to_tensor().") from None
        if any(kind.__name__ == "Tracer" for x in parts for kind in type(x).__mro__):
            raise TypeError(
                f"{name} is a JAX tracer, but these ops run only in TensorFlow. Call them outside "
                "jax.jit and jax.grad. With Keras, set KERAS_BACKEND=tensorflow."
            ) from None
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must be a dense array of numbers: {error}") from None


def cast(tensor: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """As tf.cast, whose own shortcut is slow enough to show in an eager call."""
    return tensor if tensor.dtype == dtype else tf.cast(tensor, dtype)


def precision_of(*values: TensorLike) -> tf.DType:
    """Returns the precision for arrays, and for Python's numbers beside them."""
    wide = any(getattr(x, "dtype", None) in ("float64", tf.float64) for x in values)
    return tf.float64 if wide else tf.float32


def in_one_precision(may_be_rounded: Collection[str] = (), **values: TensorLike) -> dict[str, Any]:
    """Refuses 16 bits, as for boxes, in all but the arguments that `may_be_rounded`."""
    dtype = precision_of(*values.values())
    given = {name: real_tensor(name, x, dtype) for name, x in values.items()}
    for name, tensor in given.items():
        if name not in may_be_rounded:
            rounding.refuse(name, tensor)
    return {name: cast(x, dtype) for name, x in given.items()}


def position_type(values: tf.Tensor) -> tf.DType:
    return tf.float64 if values.dtype == tf.float64 else tf.float32


def is_several_maps(value: TensorLike, rank: int = 4) -> bool:
    """Tells a pyramid from a list that spells out one map, or that holds the images of a batch."""
    if not isinstance(value, list | tuple | Mapping):
        return False
    items = value.values() if isinstance(value, Mapping) else value
    ranks = [tf.TensorShape(x.shape).rank for x in items if hasattr(x, "shape")]
    return any(found is not None and found >= rank for found in ranks)


def as_map(name: str, value: TensorLike, rank: int = 4, cure: str = ONE_CALL_EACH) -> tf.Tensor:
    """Integers and booleans become float32. `cure` is for a user who gave several maps."""
    return bytes_to_floats(as_map_or_bytes(name, value, rank, cure))


def bytes_to_floats(maps: Any) -> Any:
    if isinstance(maps, list):
        return list(map(bytes_to_floats, maps))
    return tf.cast(maps, tf.float32) if maps.dtype in BYTES else maps


def as_map_or_bytes(
    name: str, value: TensorLike, rank: int = 4, cure: str = ONE_CALL_EACH
) -> tf.Tensor:
    """As `as_map`, but leaves `BYTES` as they are."""
    if is_several_maps(value, rank):
        raise TypeError(
            f"{name} must be one tensor, got a {type(value).__name__} of {len(value)} maps. {cure}"
        )
    tensor = dense(name, value)
    if tensor.dtype in BYTES:
        return tensor
    return tf.cast(tensor, tf.float32) if tensor.dtype.is_integer else real_tensor(name, tensor)


def positions(name: str, value: TensorLike, values: tf.Tensor) -> tf.Tensor:
    """Converts to the precision in which an op on `values` computes."""
    dtype = position_type(values)
    return cast(real_tensor(name, value, dtype), dtype)


def indices(name: str, value: TensorLike | None) -> list[tf.Tensor]:
    """Returns an optional integer input as the native ops take it: a list of none or one."""
    if value is None:
        return []
    tensor = real_tensor(name, value, tf.int64)
    if tensor.dtype in (tf.int32, tf.int64):
        return [tensor]
    if tensor.dtype.is_floating:
        raise TypeError(f"{name} must be int32 or int64, got {tensor.dtype.name}.")
    return [tf.cast(tensor, tf.int64)]


def sides(name: str, value: TensorLike, counts: Collection[int], meaning: str) -> list[Size]:
    """Reads the size of a result, which is one of `counts` numbers. A side may be a tensor."""
    if isinstance(value, tf.TensorShape):
        value = value.as_list()
    if isinstance(value, list | tuple):
        if any(side is None for side in value):
            raise ValueError(
                f"{name} has an unknown side, got {value}. Pass tf.shape(images)[1:3]. In a "
                "Functional model, compute that in a layer of your own."
            )
        found = [_side(name, side) for side in value]
    else:
        (size,) = indices(name, [] if value is None else value)
        if len(counts) == 1 and size.shape.is_compatible_with(list(counts)):
            size = size if size.shape.is_fully_defined() else tf.reshape(size, list(counts))
        if size.shape.rank != 1 or size.shape[0] is None:
            raise ValueError(f"{name} must be {meaning}, got shape {size.shape}.")
        known = tf.get_static_value(size)
        # LiteRT cannot unstack int64.
        found = tf.unstack(tf.cast(size, tf.int32)) if known is None else known.tolist()
    if len(found) not in counts:
        raise ValueError(f"{name} must be {meaning}, got {len(found)} numbers.")
    if not all(tf.is_tensor(side) or 0 <= side < 2**31 for side in found):
        raise ValueError(f"{name} must not be negative, and must fit in 32 bits, got {found}.")
    return list(found)


def _side(name: str, value: TensorLike) -> Size:
    if isinstance(value, numbers.Number) or not hasattr(value, "dtype"):
        return arguments.integer(name, value)
    (side,) = indices(name, value)
    if side.shape.rank:
        raise ValueError(f"Each side of {name} must be one number, got shape {side.shape}.")
    known = tf.get_static_value(side)
    return tf.cast(side, tf.int32) if known is None else int(known)


def canvas(sides: Sequence[Size]) -> tf.Tensor:
    """Returns an empty tensor, from whose shape an op reads the size of its result."""
    return tf.zeros([*sides, 0], tf.int32)


def channels_to_back(name: str, tensor: tf.Tensor) -> tf.Tensor:
    """For a layer that also needs a map in stock ops."""
    if tensor.shape.rank not in (None, 4):
        raise ValueError(f"{name} must have rank 4, got shape {tensor.shape}.")
    return channels.to_back(tensor, -3)


def columns(rows: tf.Tensor, count: int) -> list[tf.Tensor]:
    """Does what `tf.unstack` does on the last axis, which LiteRT refuses for an empty tensor."""
    return [tf.squeeze(column, -1) for column in tf.split(rows, [1] * count, -1)]
