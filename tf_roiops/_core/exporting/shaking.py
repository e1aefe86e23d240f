"""Shows how far rounding alone can move a model's outputs.

A model that ranks or thresholds has no single right answer where values nearly tie. So noise of the
size of the file's rounding is added to its inputs, and to whatever it ranks or thresholds.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tf_roiops._core.exporting import graphs
from tf_roiops._core.exporting.graphs import Body, Concrete, Node
from tf_roiops._core.native_op import NativeOp

# For each op that ranks, the input that holds its scores.
_RANKING = {"ArgMax": 0, "ArgMin": 0, "TopKV2": 0, "CombinedNonMaxSuppression": 1}
_RANKING |= {f"NonMaxSuppressionV{version}": 1 for version in range(2, 6)}
_THRESHOLDS = ("Greater", "GreaterEqual", "Less", "LessEqual")
# Relative to each value. This is a few dozen of float32's rounding errors.
_INPUT_NOISE = 2e-6


def shaken(function: Concrete, is_rounded: bool) -> Callable[..., Any]:
    """Each call of the result draws new noise."""
    ours = {x.spec.name: x.ranked_input for x in NativeOp.ALL if x.ranked_input is not None}
    ranking = _RANKING | ours
    noise = functools.partial(_noise, is_rounded=is_rounded)

    def rule(body: Body, node: Node) -> None:
        if node.op in ranking:
            dtype = _score_type(node)
            place = ranking[node.op]
            if dtype.is_floating:
                scores = [node.input[place]]
                node.input[place] = body.call(node, lambda x: x + noise(x), scores, dtype)
        elif node.op in _THRESHOLDS and (dtype := tf.as_dtype(node.attr["T"].type)).is_floating:
            # Equal sides stay equal: a peak is found by comparing it with a copy of itself.
            node.input[0] = body.call(
                node, lambda x, y: tf.where(x == y, x, x + noise(x)), node.input[:2], dtype
            )

    noisy, rng = graphs.rewritten(function, [rule]), np.random.default_rng(0)

    def nudge(tensor: tf.Tensor) -> np.ndarray:
        x = np.asarray(tensor)
        if x.dtype.kind != "f":
            return x
        moved = (x * (1 + _INPUT_NOISE * rng.standard_normal(x.shape))).astype(x.dtype)
        return np.where(x == np.round(x), x, moved)  # Whole numbers may be indices.

    return lambda *tensors: noisy(*(tf.constant(nudge(x)) for x in tensors))


def _score_type(node: Node) -> tf.DType:
    return tf.as_dtype(node.attr["T"].type) if "T" in node.attr else tf.float32


def _noise(values: tf.Tensor, is_rounded: bool) -> tf.Tensor:
    wide = tf.reshape(tf.cast(values, tf.float32), [-1])
    # A huge value masks an entry, and says nothing of the others' range.
    usual = tf.concat([tf.boolean_mask(wide, abs(wide) < 1e8), [0]], 0)
    largest = tf.reduce_max(abs(usual))
    size = 0.1 * tf.math.reduce_std(usual) + largest / 256 if is_rounded else 1e-5 * largest
    drawn = tf.raw_ops.RandomStandardNormal(shape=tf.shape(values), dtype=tf.float32, seed=1)
    return tf.cast(size * drawn, values.dtype)
