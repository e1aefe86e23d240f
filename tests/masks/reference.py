"""Pasting as two dense matrices of tent weights. See support/reference.py."""

import numpy as np

from tests.support.reference import Result


def _weights(start, end, pixels, size):
    position = (np.arange(pixels) + 0.5 - start) / (end - start) * size - 0.5
    return np.maximum(1 - abs(position[:, None] - np.arange(size)), 0)


def paste_masks(masks, boxes, image_size, *, threshold=0.5):
    masks, boxes = np.float64(masks), np.float64(boxes)
    output = np.zeros((*boxes.shape[:-1], *image_size), float if threshold is None else bool)
    for at in np.ndindex(boxes.shape[:-1]):
        left, top, right, bottom = boxes[at]
        if right > left and bottom > top:
            rows = _weights(top, bottom, image_size[0], masks.shape[-2])
            columns = _weights(left, right, image_size[1], masks.shape[-1])
            values, reached = rows @ masks[at] @ columns.T, np.outer(rows.any(1), columns.any(1))
            output[at] = values if threshold is None else (values >= threshold) & reached
    return Result(output, lambda _: {})
