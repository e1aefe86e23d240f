"""Deformable position-sensitive RoI pooling."""

import numpy as np

from tests.support import bilinear
from tests.support.reference import Result

from . import geometry
from .common import over_boxes, position_sensitive_channels


def deform_ps_roi_pool(
    features,
    boxes,
    offsets,
    output_size,
    *,
    spatial_scale=1.0,
    group_size=None,
    sampling_ratio=4,
    offset_scale=0.1,
):
    channels = position_sensitive_channels(np.shape(features)[-1], output_size, group_size)
    moves = np.zeros((len(boxes), 1, 1, 2)) if offsets is None else np.asarray(offsets, np.float64)
    classes = np.split(np.arange(channels.shape[-1]), moves.shape[-1] // 2)
    parts = geometry.part_indices(output_size, moves.shape[1:3])
    options = output_size, spatial_scale, sampling_ratio, offset_scale
    grad_moves = np.zeros(moves.shape)

    def pool_class(image, k, n):
        own = channels[:, :, None, classes[n]]
        y, x, reach_y, reach_x = geometry.deformed_points(
            boxes[k][1:], moves[k, :, :, 2 * n : 2 * n + 2], *options
        )
        valid = bilinear.near_map(y, x, image.shape, margin=0.5)
        count = np.maximum(valid.sum(axis=2, keepdims=True), 1)
        samples = bilinear.clamped(y, x, image.shape, valid)

        def pullback(grad_row, grad_image):
            grad = (grad_row[..., classes[n]] / count)[:, :, None]
            samples.spread(grad, grad_image, own)
            grad_x = reach_x * (grad * samples.slope_x(image, own)).sum(axis=(2, 3))
            grad_y = reach_y * (grad * samples.slope_y(image, own)).sum(axis=(2, 3))
            np.add.at(grad_moves[k, :, :, 2 * n], parts, grad_x)
            np.add.at(grad_moves[k, :, :, 2 * n + 1], parts, grad_y)

        return samples.read(image, own).sum(axis=2) / count, pullback

    def pool_box(image, k):
        rows, pullbacks = zip(*(pool_class(image, k, n) for n in range(len(classes))), strict=True)

        def pullback(grad_row, grad_image):
            for pull_class in pullbacks:
                pull_class(grad_row, grad_image)

        return np.concatenate(rows, axis=-1), pullback

    pooled = over_boxes(features, boxes, channels.shape, pool_box)

    def backward(grad_output):
        grad_moves[...] = 0
        grads = pooled.backward(grad_output)
        return grads if offsets is None else {**grads, "offsets": grad_moves.copy()}

    return Result(pooled.output, backward)
