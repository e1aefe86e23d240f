"""What each stage is trained on. `truth` is `[B, M, 4]`, padded with empty boxes of class 0."""

import keras
import tensorflow as tf

import tf_roiops

# Brings typical deltas to about 1, as in Fast R-CNN.
DELTA_WEIGHTS = (10.0, 10.0, 5.0, 5.0)
_IGNORED = -2


def proposal_loss(
    logits: tf.Tensor, deltas: tf.Tensor, anchors: tf.Tensor, truth: tf.Tensor
) -> tf.Tensor:
    """Scores every anchor with a focal loss, which needs no sampling of the background."""
    # A box that fits no anchor well still gets its closest.
    matches = tf_roiops.match_boxes(anchors, truth, negative_iou=0.4, best_anchors=True)
    positive, counted = (tf.cast(x, tf.float32) for x in (matches >= 0, matches != _IGNORED))
    focal = keras.losses.binary_focal_crossentropy(
        positive[..., None], logits[..., None], from_logits=True
    )
    objectness = tf.reduce_sum(focal * counted) / tf.maximum(tf.reduce_sum(positive), 10)
    return objectness + _box_loss(deltas, anchors, truth, matches)


def head_loss(
    logits: tf.Tensor, deltas: tf.Tensor, boxes: tf.Tensor, truth: tf.Tensor, classes: tf.Tensor
) -> tf.Tensor:
    matches = tf_roiops.match_boxes(boxes, truth)
    labels = tf_roiops.take_rows(classes, matches)
    entropy = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    return _mean(entropy, has_area(boxes)) + _box_loss(deltas, boxes, truth, matches)


def has_area(boxes: tf.Tensor) -> tf.Tensor:
    """Returns 1 for a real box, and 0 for padding."""
    return tf.cast(tf.reduce_all(boxes[..., 2:] > boxes[..., :2], -1), tf.float32)


def _box_loss(
    deltas: tf.Tensor, anchors: tf.Tensor, truth: tf.Tensor, matches: tf.Tensor
) -> tf.Tensor:
    matched = tf_roiops.take_rows(truth, matches)
    wanted = tf_roiops.encode_boxes(matched, anchors, weights=DELTA_WEIGHTS)
    return _mean(keras.losses.huber(wanted, deltas), tf.cast(matches >= 0, tf.float32))


def _mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * weights) / tf.maximum(tf.reduce_sum(weights), 1)
