"""Stock ops that a converter refuses or gets wrong, in forms that it gets right."""

import functools
from typing import Any

import tensorflow as tf

from tf_roiops._tensorflow.exporting.graphs import Body, Node


def sign_bit(body: Body, node: Node, has_negative_zero: bool = True) -> None:
    """`keras.ops.argmax` and `argmin` look for -0.0 in a float's bits, which no converter reads.

    int8 has no -0.0, and refuses the division by zero that would find it.
    """
    if node.op != "BitwiseAnd":
        return
    bits, wanted = (body.producer(x) for x in node.input[:2])
    if not (bits and wanted and (bits.op, wanted.op) == ("Bitcast", "Const")):
        return
    is_sign = tf.make_ndarray(wanted.attr["value"].tensor).tolist() == tf.int32.min

    def sign(x: tf.Tensor) -> tf.Tensor:
        is_negative = (x < 0) | (1 / x < 0) if has_negative_zero else x < 0
        return tf.cast(is_negative, tf.int32) * tf.int32.min

    if is_sign and bits.attr["T"].type == tf.float32:
        body.replace(node, sign, bits.input[:1])


def new_axes(body: Body, node: Node) -> None:
    """LiteRT turns `x[..., None]` into a reshape, which fails with two unknown sizes."""
    if node.op != "StridedSlice" or not node.attr["new_axis_mask"].i:
        return
    unknown = [
        x for shape in node.attr["_output_shapes"].list.shape for x in shape.dim if x.size < 0
    ]
    if len(unknown) < 2 or not (index := _constant_index(body, node)):
        return
    kept = [x for x in index if not isinstance(x, int)]
    before_ellipsis = kept.index(...) if ... in kept else len(kept)
    axes = [i for i in range(before_ellipsis) if kept[i] is None]
    axes += [-i for i in range(1, len(kept) - before_ellipsis) if kept[-i] is None]

    def slice_and_expand(x: tf.Tensor) -> tf.Tensor:
        if any(entry not in (None, ..., slice(None, None, 1)) for entry in index):
            x = x[tuple(entry for entry in index if entry is not None)]
        return functools.reduce(tf.expand_dims, axes, x)

    body.replace(node, slice_and_expand, node.input[:1])


def _constant_index(body: Body, node: Node) -> list[Any]:
    """Returns what stood in a StridedSlice's brackets, or nothing if it depends on a tensor."""
    bounds = []
    for tensor in node.input[1:4]:
        if not (source := body.producer(tensor)) or source.op != "Const":
            return []
        bounds.append(tf.make_ndarray(source.attr["value"].tensor).tolist())

    def entry(place: int, begin: int, end: int, step: int) -> Any:
        def has(flag: str) -> bool:
            return bool(node.attr[f"{flag}_mask"].i >> place & 1)

        if has("ellipsis"):
            return ...
        if has("new_axis"):
            return None
        if has("shrink_axis"):
            return begin
        return slice(None if has("begin") else begin, None if has("end") else end, step)

    return [entry(place, *x) for place, x in enumerate(zip(*bounds, strict=True))]


def one_hot(body: Body, node: Node) -> None:
    """ONNX counts a negative index from the end, where TensorFlow gives no one at all."""
    if node.op != "OneHot" or (rank := body.spec(node.input[0]).shape.rank) is None:
        return
    axis = (node.attr["axis"].i if "axis" in node.attr else -1) % (rank + 1)

    def by_comparing(indices: tf.Tensor, depth: tf.Tensor, *on_and_off: tf.Tensor) -> tf.Tensor:
        places = tf.reshape(tf.range(depth), [-1, *[1] * (rank - axis)])
        given = tf.cast(tf.expand_dims(indices, axis), tf.int64)
        return tf.where(tf.equal(given, tf.cast(places, tf.int64)), *on_and_off)

    body.replace(node, by_comparing)


def floor_division(body: Body, node: Node) -> None:
    """tf2onnx rounds an integer quotient towards zero, where `//` and `%` round it down."""
    if node.op in ("FloorDiv", "FloorMod"):
        dtype = tf.as_dtype(node.attr["T"].type)
        if dtype.is_integer and not dtype.is_unsigned:
            code = _quotient if node.op == "FloorDiv" else lambda x, y: x - y * _quotient(x, y)
            body.replace(node, code)


def _quotient(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Is right whichever way `//` rounds, since TensorFlow itself folds the constant ones."""
    rough = x // y
    rest = x - rough * y
    return rough - tf.cast(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), x.dtype)
