"""TensorFlow's side of _core/stock.py. Where it is not the obvious op, a converter needs that."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._core.stock import Size, TensorLike
from tf_roiops._tensorflow import binding, convolution, devices, ragged, tracing, twins
from tf_roiops._tensorflow import sizes as _sizes

call, run, convolve = binding.call, binding.run, convolution.convolve
sizes, at_least, reshape = _sizes.sizes, _sizes.at_least, _sizes.reshape_keeping_zeros
checked, with_shape, with_columns = _sizes.checked, _sizes.with_shape, _sizes.with_columns
stand_in, result_shapes = tracing.stand_in, tracing.result_shapes
unpack_ragged, RaggedWatch = ragged.unpack_ragged, ragged.RaggedWatch
shapes_only = contextlib.nullcontext
as_position, supports_jit = twins.as_position, devices.supports_jit

full, zeros_like, broadcast_to, expand_dims = (
    tf.fill,
    tf.zeros_like,
    tf.broadcast_to,
    tf.expand_dims,
)
concat, stack, where, equal = tf.concat, tf.stack, tf.where, tf.equal
minimum, maximum, round, sqrt = tf.minimum, tf.maximum, tf.round, tf.sqrt
exp, log, sin, cos, atan2 = tf.exp, tf.math.log, tf.sin, tf.cos, tf.atan2
sum, all, cumsum, softmax = tf.reduce_sum, tf.reduce_all, tf.cumsum, tf.nn.softmax
stop_gradient, known_value, name_scope = tf.stop_gradient, tf.get_static_value, tf.name_scope


def convert(value: TensorLike, hint: str | None = None) -> tf.Tensor:
    if isinstance(value, tf.Tensor):
        return value
    try:
        return tf.convert_to_tensor(value, dtype_hint=hint and tf.as_dtype(hint))
    except tf.errors.InvalidArgumentError as error:
        raise ValueError(str(error)) from None


def cast(value: Any, dtype: str) -> tf.Tensor:
    if not tf.is_tensor(value):  # tf.cast would round a number to 32 bits on the way.
        return tf.constant(np.asarray(value).astype(tf.as_dtype(dtype).as_numpy_dtype))
    # The shortcut in tf.cast is slow enough to show in an eager call.
    return value if value.dtype.name == dtype else tf.cast(value, dtype)


def arange(count: Size, dtype: str = "int32") -> tf.Tensor:
    return tf.range(cast(count, "int64")) if dtype == "int64" else cast(tf.range(count), dtype)


def take(array: tf.Tensor, indices: Any, axis: int = 0) -> tf.Tensor:
    return tf.gather(array, indices, axis=axis)


def gather_rows(table: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """As one flat gather, since the converters handle `batch_dims` badly."""
    axes, shape = indices.shape.rank, sizes(table)
    *leading, length = shape[:axes]
    tables, more = math.prod(leading), shape[axes:]
    starts = reshape(arange(tables, "int64") * cast(length, "int64"), [*leading, 1])
    rows = reshape(table, [tables * length, *more])
    if tf.is_tensor(length) or not length:
        rows = tf.concat([rows, tf.zeros([1, *more], rows.dtype)], 0)
    chosen = tf.gather(rows, tf.reshape(starts + indices, [-1]))
    return reshape(chosen, [*leading, sizes(indices)[-1], *more])


def min(array: tf.Tensor, axis: int | None = None, initial: int | None = None) -> tf.Tensor:
    if initial is None:
        return tf.reduce_min(array, axis)
    return tf.reduce_min(tf.concat([tf.reshape(array, [-1]), cast([initial], array.dtype.name)], 0))


def is_symbolic_size(value: Any) -> bool:
    """A size that is not known is a tensor like any other here."""
    return False


def argmin(array: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.argmin(array, axis, tf.int32)


def reshape_like(values: tf.Tensor, like: tf.Tensor, depth: int) -> tf.Tensor:
    if like.shape.rank is None:
        return tf.reshape(values, tf.concat([tf.shape(like)[:-1], [depth]], 0))
    return reshape(values, [*sizes(like)[:-1], depth])


def split(array: tf.Tensor, widths: Sequence[int]) -> list[tf.Tensor]:
    return list(tf.split(array, widths, -1))


def columns(rows: tf.Tensor, count: int) -> list[tf.Tensor]:
    """LiteRT refuses to unstack an empty tensor."""
    return [tf.squeeze(column, -1) for column in split(rows, [1] * count)]


def moveaxis(array: tf.Tensor, source: int, destination: int) -> tf.Tensor:
    if (rank := array.shape.rank) is None:
        return tf.experimental.numpy.moveaxis(array, source, destination)
    if source % rank == destination % rank:
        return array
    if array.shape[source] == 1:
        # tf2onnx would make this transpose a reshape, and may then give the result an extra axis.
        return tf.expand_dims(tf.squeeze(array, [source]), destination % rank)
    order = list(range(rank))
    order.insert(destination % rank, order.pop(source))
    return tf.transpose(array, order)
