"""A call of each layer, for the `.keras` file of a release."""

from tf_roiops import layers


def calls(images, boxes):
    layer = layers.Correlation((1, (2, 0)), dilation=(1, 2), groups=2, reduction="sum")
    return [(layer, images, 1 - images)]
