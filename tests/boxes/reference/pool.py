"""The two ops that reduce whole pixels. Their bin edges depend on the dtype of `features`."""

import numpy as np

from tests.support.reference import pair

from . import geometry
from .common import over_boxes, position_sensitive_channels


def _filled_bins(box, features, output_size, spatial_scale, rule):
    """Lists `(i, j, rows, columns)` for each bin that holds a pixel."""
    features = np.asarray(features)
    dtype = np.float64 if features.dtype == np.float64 else np.float32
    (oh, ow), (height, width) = pair(output_size), features.shape[1:3]
    _, x1, y1, x2, y2 = box
    rows = geometry.pixel_ranges(y1, y2, oh, spatial_scale, height, rule, dtype)
    columns = geometry.pixel_ranges(x1, x2, ow, spatial_scale, width, rule, dtype)
    return [
        (i, j, slice(top, bottom), slice(left, right))
        for i, (top, bottom) in enumerate(rows)
        for j, (left, right) in enumerate(columns)
        if bottom > top and right > left
    ]


def roi_pool(features, boxes, output_size, *, spatial_scale=1.0):
    channels = np.arange(np.shape(features)[-1])
    row_shape = (*pair(output_size), len(channels))

    def pool_box(image, k):
        row, winners = np.zeros(row_shape), []
        bins = _filled_bins(boxes[k], features, output_size, spatial_scale, "max")
        for i, j, rows, columns in bins:
            window = image[rows, columns]
            y, x = np.divmod(window.reshape(-1, len(channels)).argmax(axis=0), window.shape[1])
            row[i, j] = window[y, x, channels]
            winners.append((i, j, rows.start + y, columns.start + x))

        def pullback(grad_row, grad_image):
            for i, j, y, x in winners:
                grad_image[y, x, channels] += grad_row[i, j]

        return row, pullback

    return over_boxes(features, boxes, row_shape, pool_box)


def ps_roi_pool(
    features, boxes, output_size, *, spatial_scale=1.0, group_size=None, convention="mxnet"
):
    channels = position_sensitive_channels(np.shape(features)[-1], output_size, group_size)

    def pool_box(image, k):
        row = np.zeros(channels.shape)
        bins = _filled_bins(boxes[k], features, output_size, spatial_scale, convention)
        for i, j, rows, columns in bins:
            row[i, j] = image[rows, columns, channels[i, j]].mean(axis=(0, 1))

        def pullback(grad_row, grad_image):
            for i, j, rows, columns in bins:
                area = (rows.stop - rows.start) * (columns.stop - columns.start)
                grad_image[rows, columns, channels[i, j]] += grad_row[i, j] / area

        return row, pullback

    return over_boxes(features, boxes, channels.shape, pool_box)
