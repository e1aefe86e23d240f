"""Pasting for exported files, whose runtimes keep every step's whole result in memory.

The twin blends two gathered rows, which takes several floats for each pixel. Here one matrix
product does it, so only that product and the booleans are as large as the result.
"""

import tensorflow as tf

from tf_roiops._masks.forms import twins
from tf_roiops._tensorflow.sizes import sizes
from tf_roiops._tensorflow.twins import as_position

# Far below any threshold, and far enough from overflow for a few to be added.
_OUTSIDE = -5e37
# A weight that is as good as 0 for a real value, and still lets _OUTSIDE through.
_FAINT = 1e-25


def paste_masks(
    *opset: int, threshold: float, convention: str, **inputs: tf.Tensor
) -> tf.Tensor | None:
    if inputs["masks"].dtype != tf.float32 or threshold <= _OUTSIDE * _FAINT:
        return None
    masks, across, down, _ = twins.read(convention, **inputs)
    wide = tf.transpose(across.stretched(tf.transpose(masks, [0, 2, 1])), [0, 2, 1])
    # In a product, a value that is not finite would spread over its whole column.
    wide = tf.where(tf.math.is_nan(wide), _OUTSIDE, wide)
    wide = tf.minimum(tf.maximum(wide, _OUTSIDE), -_OUTSIDE)

    rows = tf.cast(tf.range(sizes(masks, 3)[1]), tf.float32)
    steps, share = rows - tf.expand_dims(down.low, -1), tf.expand_dims(down.share, -1)
    weights = sum(
        tf.cast(tf.equal(steps, step), tf.float32) * tf.maximum(weight, _FAINT)
        for step, weight in enumerate([1 - share, share])
    )
    # Two more terms of the product add _OUTSIDE in the rows, and the columns, out of reach.
    far_rows = tf.expand_dims(tf.cast(~down.is_near, tf.float32), -1) * _OUTSIDE
    far_columns = tf.expand_dims(tf.cast(~across.is_near, tf.float32), 1) * _OUTSIDE
    left = tf.concat([weights, far_rows, tf.ones_like(far_rows)], 2)
    right = tf.concat([wide, tf.ones_like(far_columns), far_columns], 1)
    values = as_position(tf.matmul(as_position(left), as_position(right)))
    return twins.in_shape(values >= threshold, **inputs)
