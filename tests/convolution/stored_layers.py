"""A call of each layer, for the `.keras` file of a release."""

from tf_roiops import layers


def calls(images, boxes):
    return [
        (
            layers.DeformConv2D(
                2, 2, strides=2, offset_groups=2, modulated=True, offset_activation="tanh"
            ),
            images,
        )
    ]
