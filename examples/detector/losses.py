"""What each stage is trained on. `truth` is `[B, M, 4]`, padded with empty boxes of class 0."""

import keras
import tensorflow as tf

from . import geometry


def proposal_loss(
    logits: tf.Tensor, deltas: tf.Tensor, anchors: tf.Tensor, truth: tf.Tensor
) -> tf.Tensor:
    """Scores every anchor with a focal loss, which needs no sampling of the background."""
    overlaps = geometry.iou(truth, anchors)
    best = tf.reduce_max(overlaps, 1)
    # A box that fits no anchor well still gets its closest.
    closest = (overlaps == tf.reduce_max(overlaps, 2, keepdims=True)) & (overlaps > 0)
    positive = tf.cast((best >= 0.5) | tf.reduce_any(closest, 1), tf.float32)
    counted = tf.maximum(positive, tf.cast(best < 0.4, tf.float32))
    focal = keras.losses.binary_focal_crossentropy(
        positive[..., None], logits[..., None], from_logits=True
    )
    matched = tf.gather(truth, tf.argmax(overlaps, 1), batch_dims=1)
    objectness = tf.reduce_sum(focal * counted) / tf.maximum(tf.reduce_sum(positive), 10)
    return objectness + _box_loss(deltas, anchors, matched, positive)


def head_loss(
    logits: tf.Tensor, deltas: tf.Tensor, boxes: tf.Tensor, truth: tf.Tensor, classes: tf.Tensor
) -> tf.Tensor:
    overlaps = geometry.iou(truth, boxes)
    nearest = tf.argmax(overlaps, 1)
    positive = tf.reduce_max(overlaps, 1) >= 0.5
    labels = tf.where(positive, tf.gather(classes, nearest, batch_dims=1), 0)
    entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    real = tf.cast(geometry.area(boxes) > 0, tf.float32)
    matched = tf.gather(truth, nearest, batch_dims=1)
    return _mean(entropy, real) + _box_loss(deltas, boxes, matched, tf.cast(positive, tf.float32))


def _box_loss(
    deltas: tf.Tensor, anchors: tf.Tensor, matched: tf.Tensor, positive: tf.Tensor
) -> tf.Tensor:
    return _mean(keras.losses.huber(geometry.encode(matched, anchors), deltas), positive)


def _mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * weights) / tf.maximum(tf.reduce_sum(weights), 1)
