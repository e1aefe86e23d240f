"""A call of each layer, for the `.keras` file of a release."""

from tf_roiops import layers


def calls(images, boxes):
    return [(layers.Interpolate(scale_factor=(0.7, 1.5), mode="bicubic", antialias=True), images)]
