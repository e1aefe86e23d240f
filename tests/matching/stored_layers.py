"""A call of each layer, for the `.keras` file of a release."""

import keras

from tf_roiops import layers


def calls(images, boxes):
    options = {"positive_iou": 0.25, "negative_iou": 0.125, "best_anchors": True}
    decode = layers.DecodeBoxes(weights=(10, 10, 5, 5), clip_to=(9, 12), box_format="yxyx")
    return [
        (layers.LinearAssignment(maximize=True), boxes),
        (layers.MatchBoxes(**options, box_format="xywh"), boxes, boxes + 1.25),
        (layers.TakeRows(fill_value=7), boxes, -keras.ops.cast(boxes[..., 0] > 2, "int32")),
        (decode, boxes - 3, boxes),
    ]
