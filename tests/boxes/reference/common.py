"""What the box ops share: channel rules and the loop over boxes."""

import numpy as np

from tests.support.reference import Result, pair


def position_sensitive_channels(num_channels, output_size, group_size=None):
    """Returns the input channel that each output `[i, j, d]` reads."""
    oh, ow = pair(output_size)
    gh, gw = pair(output_size if group_size is None else group_size)
    i, j, d = np.ogrid[:oh, :ow, : num_channels // (gh * gw)]
    return (d * gh + i * gh // oh) * gw + j * gw // ow


def over_boxes(features, boxes, row_shape, pool_box):
    """Builds a box op from what it does to one box; padding rows stay zero.

    `pool_box(image, k)` returns row `k` of the output and a function `(grad_row, grad_image)`
    that adds that row's share to the image's gradient.
    """
    features = np.asarray(features, np.float64)
    output = np.zeros((len(boxes), *row_shape))
    pullbacks = []
    for k, box in enumerate(boxes):
        image = int(box[0])
        if image != -1:
            output[k], pullback = pool_box(features[image], k)
            pullbacks.append((k, image, pullback))

    def backward(grad_output):
        grad = np.zeros(features.shape)
        for k, image, pullback in pullbacks:
            pullback(np.asarray(grad_output[k], np.float64), grad[image])
        return {"features": grad}

    return Result(output, backward)
