"""Small Keras models, and inputs for them, for the tests of export and storage."""

import keras
import numpy as np

from tf_roiops import layers


def detector():
    """Has the three layers that detectors deploy most, and takes any batch, size and box count."""
    images = keras.Input((None, None, 3), name="images")
    boxes = keras.Input((None, 4), name="boxes")
    fine = layers.DeformConv2D(4, 3, padding="same", modulated=True)(images)
    coarse = keras.layers.Conv2D(4, 2, strides=2)(fine)
    pyramid = layers.MultilevelRoIAlign(
        2, spatial_scales=[1, 0.5], sampling_ratio=1, canonical_size=6, canonical_level=1
    )
    pooled = layers.RoIAlign(2)(fine, boxes) + pyramid([fine, coarse], boxes)
    return randomised(keras.Model([images, boxes], keras.layers.Dense(2)(pooled)))


def every_layer():
    """Has an output for each layer, by name."""
    images = keras.Input((None, None, 4), name="images")
    boxes = keras.Input((None, 4), name="boxes")
    corner = boxes[..., :1] / 10
    offsets = keras.layers.Reshape((-1, 1, 1, 2))(keras.ops.concatenate([corner, -corner], -1))
    pyramid = layers.MultilevelRoIAlign(
        2, spatial_scales=[1, 0.5], canonical_size=6, canonical_level=1
    )
    calls = [
        (layers.DeformConv2D(2, 2, strides=2, offset_groups=2, modulated=True), images),
        (layers.DeformPSRoIPool(2, sampling_ratio=2), images, boxes, offsets),
        (layers.DeformRoIPool(2, hidden_units=[3], modulated=True), images, boxes),
        (pyramid, [images, keras.layers.MaxPool2D()(images)], boxes),
        (layers.PSRoIAlign(2), images, boxes),
        (layers.PSRoIPool(2, convention="torchvision"), images, boxes),
        (layers.RoIAlign((2, 3), spatial_scale=0.5, mode="max", box_format="xywh"), images, boxes),
        (layers.RoIAlignRotated(2), images, keras.ops.concatenate([boxes, corner], -1)),
        (layers.RoIPool(2), images, boxes),
    ]
    outputs = {type(layer).__name__: layer(*arguments) for layer, *arguments in calls}
    return randomised(keras.Model([images, boxes], outputs))


def randomised(model):
    """Predictors start at zero, where a deformable layer is no different from a plain one."""
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.3, weight.shape) for weight in model.weights])
    return model


def inputs(batch=2, size=(9, 12), count=3, channels=3):
    rng = np.random.default_rng([batch, *size, count])
    corners = rng.uniform(-1, 5, (batch, count, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(2, 10, corners.shape)], -1)
    return [np.float32(rng.standard_normal((batch, *size, channels))), np.float32(boxes)]
