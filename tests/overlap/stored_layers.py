"""A call of each layer, for the `.keras` file of a release."""

import keras

from tf_roiops import layers


def calls(images, boxes):
    turned = keras.ops.concatenate([boxes, 7 * boxes[..., :1]], -1)
    options = {"clockwise": True, "angle_unit": "degrees"}
    suppress = layers.RotatedNMS(3, iou_threshold=0.25, score_threshold=0.5, **options)
    return [
        (layers.BoxIoU(mode="ciou", box_format="xywh"), boxes, boxes + 1.25),
        (layers.RotatedIoU(mode="iof", **options), turned, turned + 1.25),
        (suppress, turned, boxes[..., 1]),
        (layers.NMS(3, iou_threshold=0.125, box_format="xywh"), boxes, boxes[..., 1]),
        (layers.SelectDetections(4, iou_threshold=0.125, score_threshold=1), boxes, boxes[..., :3]),
    ]
