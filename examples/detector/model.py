"""The detector: a pyramid, learned proposals, and a head that classifies and refines them."""

from collections.abc import Callable

import keras
import tensorflow as tf

import tf_roiops

from . import losses
from .anchors import anchor_grid
from .backbone import STRIDES, WIDTH, Weights, build_pyramid
from .heads import build_head

# In strides, so anchors run from 16 to 90 pixels.
ANCHOR_SIDES = (4.0, 5.66)
PIXELS_PER_PROPOSAL = 1024
# Enough for a photograph of four megapixels.
MAX_PROPOSALS = 4096
# Of two detections of a class that overlap by more, the weaker is dropped.
MAX_OVERLAP = 0.3
MIN_SCORE = 0.05

Head = Callable[[list[tf.Tensor]], tf.Tensor]


class Detector(keras.Model):
    """Takes uint8 RGB images of any size. Classes count from 1, and 0 is the background."""

    def __init__(self, backbone_weights: Weights, head: str, classes: int) -> None:
        super().__init__()
        self.pyramid = build_pyramid(backbone_weights)
        self.head = build_head(head, 1 + classes + 4)
        # A logit and four deltas for each anchor. Nearly all are background, so logits start low.
        prior = [-4.0, 0, 0, 0, 0] * len(ANCHOR_SIDES)
        self.proposer = keras.Sequential(
            [
                keras.Input((None, None, WIDTH)),
                keras.layers.Conv2D(WIDTH, 3, padding="same", activation="relu"),
                keras.layers.Conv2D(
                    len(prior),
                    1,
                    kernel_initializer=keras.initializers.RandomNormal(0, 0.05),
                    bias_initializer=keras.initializers.Constant(prior),
                ),
                keras.layers.Reshape((-1, 5)),
            ]
        )
        self.built = True

    def call(self, images: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.detect(images, self.head)

    def detect(self, images: tf.Tensor, head: Head) -> dict[str, tf.Tensor]:
        """Returns detections and proposals, best first, padded with rows whose score is 0."""
        levels, anchors, logits, deltas = self._first_stage(images)
        proposals, objectness = _propose(anchors, logits, deltas, images)
        logits, deltas = _second_stage(head, levels, proposals)
        found = tf_roiops.select_detections(
            _decode(deltas, proposals, images),
            tf.nn.softmax(logits)[..., 1:] * losses.has_area(proposals)[..., None],
            MAX_PROPOSALS,
            iou_threshold=MAX_OVERLAP,
            score_threshold=MIN_SCORE,
        )
        count = tf.shape(proposals)[1]
        return {
            "boxes": found["boxes"][:, :count],
            "scores": found["scores"][:, :count],
            "classes": found["classes"][:, :count] + 1,
            "proposals": proposals,
            "objectness": objectness,
        }

    def train_step(self, batch: tuple[tf.Tensor, tf.Tensor, tf.Tensor]) -> dict[str, tf.Tensor]:
        images, truth, classes = batch
        with tf.GradientTape() as tape:
            levels, anchors, logits, deltas = self._first_stage(images, training=True)
            loss = losses.proposal_loss(logits, deltas, anchors, truth)
            with tape.stop_recording():
                proposals, _ = _propose(anchors, logits, deltas, images)
            # The true boxes give the head something to learn before the proposals are any good.
            boxes = tf.concat([proposals, truth], 1)
            loss += losses.head_loss(
                *_second_stage(self.head, levels, boxes), boxes, truth, classes
            )
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        (mean_loss,) = self.metrics
        return {"loss": mean_loss(loss)}

    def _first_stage(
        self, images: tf.Tensor, training: bool = False
    ) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor, tf.Tensor]:
        below, right = tf.unstack(-tf.shape(images)[1:3] % STRIDES[-1])
        padded = tf.pad(images, [(0, 0), (0, below), (0, right), (0, 0)])
        levels = self.pyramid(tf.cast(padded, tf.float32), training=training)
        anchors = [
            anchor_grid(level, stride, [side * stride for side in ANCHOR_SIDES])
            for level, stride in zip(levels, STRIDES, strict=True)
        ]
        outputs = tf.concat([self.proposer(level) for level in levels], 1)
        return levels, tf.concat(anchors, 0), outputs[..., 0], outputs[..., 1:]


def _second_stage(
    head: Head, levels: list[tf.Tensor], boxes: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    outputs = head([*levels, boxes])
    return outputs[..., :-4], outputs[..., -4:]


def _decode(deltas: tf.Tensor, anchors: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
    size = tf.shape(images)[1:3]
    return tf_roiops.decode_boxes(deltas, anchors, weights=losses.DELTA_WEIGHTS, clip_to=size)


def _propose(
    anchors: tf.Tensor, logits: tf.Tensor, deltas: tf.Tensor, images: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    # A count that follows the area shows the head the same mix on crops and on whole photographs.
    count = 1 + tf.reduce_prod(tf.shape(images)[1:3]) // PIXELS_PER_PROPOSAL
    logits, best = tf.math.top_k(logits, 8 * count)
    boxes = _decode(tf.gather(deltas, best, batch_dims=1), tf.gather(anchors, best), images)
    kept = tf_roiops.select_detections(
        boxes, tf.sigmoid(logits)[..., None], MAX_PROPOSALS, iou_threshold=0.7, score_threshold=None
    )
    return kept["boxes"][:, :count], kept["scores"][:, :count]
