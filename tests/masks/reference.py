"""Pasting as two dense matrices of tent weights. See support/reference.py."""

import functools

import numpy as np

from tests.support.reference import Result


def _weights(start, end, pixels, size):
    position = (np.arange(pixels) + 0.5 - start) / (end - start) * size - 0.5
    return np.maximum(1 - abs(position[:, None] - np.arange(size)), 0)


def _whole_pixel_weights(start, end, pixels, size, widening):
    """Resizes the mask, with a border of zeros, to the whole pixels of a widened box."""
    first, last = (int((start + end) / 2 + side * (end - start) / 2 * widening) for side in (-1, 1))
    weights = np.zeros((pixels, size))
    for pixel in range(max(first, 0), min(last + 1, pixels)):
        position = (pixel - first + 0.5) * (size + 2) / (last - first + 1) - 0.5
        weights[pixel] = np.maximum(1 - abs(position - np.arange(1, size + 1)), 0)
    return weights


def paste_masks(masks, boxes, image_size, *, threshold=0.5, convention="detectron2"):
    weights = _weights
    if convention == "torchvision":
        weights = functools.partial(_whole_pixel_weights, widening=1 + 2 / np.shape(masks)[-1])
    masks, boxes = np.float64(masks), np.float64(boxes)
    output = np.zeros((*boxes.shape[:-1], *image_size), float if threshold is None else bool)
    for at in np.ndindex(boxes.shape[:-1]):
        left, top, right, bottom = boxes[at]
        if right > left and bottom > top:
            rows = weights(top, bottom, image_size[0], masks.shape[-2])
            columns = weights(left, right, image_size[1], masks.shape[-1])
            values, reached = rows @ masks[at] @ columns.T, np.outer(rows.any(1), columns.any(1))
            output[at] = values if threshold is None else (values >= threshold) & reached
    return Result(output, lambda _: {})
