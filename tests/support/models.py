"""Small Keras models, and inputs for them, for the tests of export and storage."""

import keras
import numpy as np

from tests.support import cases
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
    return randomize(keras.Model([images, boxes], keras.layers.Dense(2)(pooled)), spread=0.3)


def every_layer():
    """Has an output for each layer, by name."""
    images = keras.Input((None, None, 4), name="images")
    boxes = keras.Input((None, 4), name="boxes")
    calls = [
        call
        for family in cases.of_each_family("stored_layers")
        for call in family.calls(images, boxes)
    ]
    outputs = {type(layer).__name__: _as_tensor(layer(*arguments)) for layer, *arguments in calls}
    return randomize(keras.Model([images, boxes], outputs), spread=0.3)


def store_every_layer(folder):
    model, (images, boxes) = every_layer(), inputs(channels=4)
    model.save(folder / "layers.keras")
    np.savez_compressed(folder / "layers.npz", images=images, boxes=boxes, **model([images, boxes]))


def _as_tensor(output):
    """Lays the parts of a dict that have an axis after the batch side by side."""
    if not isinstance(output, dict):
        return output
    parts = [keras.ops.cast(x, "float32") for _, x in sorted(output.items()) if x.ndim > 1]
    return keras.ops.concatenate([x if x.ndim > 2 else x[..., None] for x in parts], -1)


def randomize(layer, seed=0, spread=0.1):
    """Moves the weights, since a predictor that is still zero would hide most mistakes."""
    rng = np.random.default_rng(seed)
    layer.set_weights([rng.normal(0, spread, weight.shape) for weight in layer.weights])
    return layer


def inputs(batch=2, size=(9, 12), count=3, channels=3):
    rng = np.random.default_rng([batch, *size, count])
    corners = rng.uniform(-1, 5, (batch, count, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(2, 10, corners.shape)], -1)
    return [np.float32(rng.standard_normal((batch, *size, channels))), np.float32(boxes)]
