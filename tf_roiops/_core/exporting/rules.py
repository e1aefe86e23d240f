"""Stock ops that a converter refuses or gets wrong, in forms that it gets right."""

import tensorflow as tf

from tf_roiops._core.exporting.graphs import Body, Node


def sign_bit(body: Body, node: Node, has_negative_zero: bool = True) -> None:
    """`keras.ops.argmax` and `argmin` look for -0.0 in a float's bits, which no converter reads.

    int8 has no -0.0, and refuses the division by zero that would find it.
    """
    if node.op != "BitwiseAnd":
        return
    bits, mask = (body.producer(x) for x in node.input[:2])
    if not (bits and mask and (bits.op, mask.op) == ("Bitcast", "Const")):
        return
    is_sign = tf.make_ndarray(mask.attr["value"].tensor).tolist() == tf.int32.min

    def sign(x: tf.Tensor) -> tf.Tensor:
        is_negative = (x < 0) | (1 / x < 0) if has_negative_zero else x < 0
        return tf.cast(is_negative, tf.int32) * tf.int32.min

    if is_sign and bits.attr["T"].type == tf.float32:
        body.replace(node, sign, bits.input[:1], tf.float32)


def floor_division(body: Body, node: Node) -> None:
    """tf2onnx rounds an integer quotient towards zero, where `//` and `%` round it down."""
    if node.op in ("FloorDiv", "FloorMod"):
        dtype = tf.as_dtype(node.attr["T"].type)
        if dtype.is_integer and not dtype.is_unsigned:
            code = _quotient if node.op == "FloorDiv" else lambda x, y: x - y * _quotient(x, y)
            body.replace(node, code, node.input[:2], dtype)


def _quotient(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Is right whichever way `//` rounds, since TensorFlow itself folds the constant ones."""
    rough = x // y
    rest = x - rough * y
    return rough - tf.cast(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), x.dtype)
