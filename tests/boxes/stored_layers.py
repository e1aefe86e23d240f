"""A call of each layer, for the `.keras` file of a release."""

import keras

from tf_roiops import layers


def calls(images, boxes):
    corner = boxes[..., :1] / 10
    offsets = keras.layers.Reshape((-1, 1, 1, 2))(keras.ops.concatenate([corner, -corner], -1))
    pyramid = layers.MultilevelRoIAlign(
        2, spatial_scales=[1, 0.5], canonical_size=6, canonical_level=1
    )
    turned = layers.MultilevelRoIAlignRotated(
        2,
        spatial_scales=[1, 0.5],
        sampling_ratio=2,
        clockwise=True,
        canonical_size=6,
        canonical_level=1,
    )
    return [
        (layers.DeformPSRoIPool(2, sampling_ratio=2), images, boxes, offsets),
        (layers.DeformRoIPool(2, hidden_units=[3], modulated=True), images, boxes),
        (pyramid, [images, keras.layers.MaxPool2D()(images)], boxes),
        (
            turned,
            [images, keras.layers.MaxPool2D()(images)],
            keras.ops.concatenate([boxes, corner], -1),
        ),
        (layers.PSRoIAlign(2), images, boxes),
        (layers.PSRoIPool(2, convention="torchvision"), images, boxes),
        (layers.RoIAlign((2, 3), spatial_scale=0.5, mode="max", box_format="xywh"), images, boxes),
        (layers.RoIAlignRotated(2), images, keras.ops.concatenate([boxes, corner], -1)),
        (layers.RoIPool(2), images, boxes),
    ]
