"""Sizes that are Python integers where the trace knows them, and tensors elsewhere."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._core.stock import Size


def sizes(tensor: tf.Tensor, rank: int | None = None) -> list[Size]:
    """`rank` is for a tensor that does not know its own."""
    if tensor.shape.rank is None and rank is not None:
        tensor = tf.ensure_shape(tensor, [None] * rank)
    known = tensor.shape.as_list()
    if None not in known:
        return list(known)
    actual = tf.shape(tensor)
    return [actual[axis] if size is None else size for axis, size in enumerate(known)]


def at_least(size: Size, least: int) -> Size:
    return tf.maximum(size, least) if tf.is_tensor(size) else max(size, least)


def divide(index: Size, by: Size) -> tuple[Size, Size]:
    """As divmod, which tensors lack."""
    quotient = index // by
    return quotient, index - quotient * by


def reshape_keeping_zeros(tensor: tf.Tensor, shape: Sequence[Size]) -> tf.Tensor:
    """Leaves a size that may be 0 to be inferred: ONNX would read a 0 as "keep this dimension".

    That is a lone unknown size, or the boxes or points of each image in a batch of unknown size.
    """
    known = [size for size in shape if not tf.is_tensor(size)]
    are_positive = all(size > 0 for size in known)
    if len(known) == len(shape) - 1 and are_positive:
        shape = [-1 if tf.is_tensor(size) else size for size in shape]
    elif len(known) == len(shape) - 2 and are_positive and all(map(tf.is_tensor, shape[:2])):
        images, rows = shape[:2]
        shape = [images, rows - tf.cast(tf.equal(rows, 0) & (images > 0), rows.dtype), *known]
    return tf.reshape(tensor, shape)


def checked(tensor: tf.Tensor, holds: Any, *message: Any) -> tf.Tensor:
    """Passes `tensor` on if a condition `holds`. The shape function has seen to those known now."""
    if holds is True:
        return tensor
    with tf.control_dependencies([tf.raw_ops.Assert(condition=holds, data=message, summarize=8)]):
        return tf.identity(tensor)


def with_shape(name: str, tensor: tf.Tensor, expected: Sequence[Size]) -> tf.Tensor:
    """Refuses any other shape, which broadcasting or flattening might otherwise let through."""
    if tensor.shape.is_fully_defined() and not any(map(tf.is_tensor, expected)):
        return tensor
    actual, wanted = tf.stack(sizes(tensor, len(expected))), tf.stack(expected)
    fits = tf.reduce_all(tf.equal(actual, wanted))
    # Converters drop assertions, but keep the reshape and so its test of the total size.
    return tf.reshape(
        checked(tensor, fits, f"{name} must have shape", wanted, "got", actual), expected
    )


def with_columns(name: str, rows: tf.Tensor, count: int) -> tf.Tensor:
    if rows.shape[-1:].is_fully_defined():
        return rows
    width = tf.shape(rows)[-1]
    rows = checked(rows, tf.equal(width, count), f"{name} must have {count} columns, got", width)
    if rows.shape.rank:
        rows.set_shape([*rows.shape[:-1], count])
    return rows
