"""A call of each layer, for the `.keras` file of a release."""

import keras

from tf_roiops import layers


def calls(images, boxes):
    masks = keras.layers.Reshape((-1, 2, 2))(boxes / 8)
    return [(layers.PasteMasks(threshold=None, box_format="xywh"), masks, boxes, (7, 9))]
