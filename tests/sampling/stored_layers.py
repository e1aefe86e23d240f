"""A call of each layer, for the `.keras` file of a release."""

import keras

from tf_roiops import layers


def calls(images, boxes):
    queries, references = boxes / 8, keras.layers.Reshape((-1, 1, 4))(boxes / 16)
    pixels = keras.layers.Reshape((20, 4))(images[:, :5, :4])
    attention = layers.DeformAttention(2, 2, (2, 1), offset_scale=0.25)
    aggregate = layers.DeformAggregate((1, 2), offset_scale=2.0)
    theta = keras.layers.Reshape((2, 3))(images[:, 0, :2, :3])
    return [
        (layers.AffineGrid((2, 3), align_corners=True), theta),
        (layers.GridSample(padding_mode="reflection"), images, boxes[..., :2] / 3),
        (layers.DenseImageWarp(), images, images[..., :2]),
        (aggregate, images, images, images[..., 2:]),
        (attention, queries, pixels, references, [(4, 4), (2, 2)]),
    ]
