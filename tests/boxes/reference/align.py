"""The ops that place a regular grid of bilinear samples in each bin."""

import numpy as np

from tests.support import bilinear
from tests.support.reference import Result, pair

from . import geometry
from .common import over_boxes, position_sensitive_channels


def samples_at(y, x, shape):
    return bilinear.clamped(y, x, shape, valid=bilinear.near_map(y, x, shape, margin=1))


def _align(features, boxes, output_size, points_of, mode="avg", channels=None):
    if channels is None:
        channels = np.arange(np.shape(features)[-1])
    per_sample = channels[..., None, :]

    def pool_box(image, k):
        y, x = points_of(boxes[k][1:])
        count = y.shape[-1]
        if count == 0:
            return 0, lambda grad_row, grad_image: None
        samples = samples_at(y, x, image.shape)
        values = samples.read(image, per_sample)
        if mode == "max":
            row = values.max(axis=2)
            shares = np.arange(count)[:, None] == values.argmax(axis=2, keepdims=True)
        else:
            row, shares = values.mean(axis=2), 1 / count

        def pullback(grad_row, grad_image):
            samples.spread(shares * grad_row[:, :, None], grad_image, per_sample)

        return row, pullback

    return over_boxes(features, boxes, (*pair(output_size), channels.shape[-1]), pool_box)


def roi_align(
    features, boxes, output_size, *, spatial_scale=1.0, sampling_ratio=0, aligned=True, mode="avg"
):
    def points_of(box):
        return geometry.align_points(box, output_size, spatial_scale, sampling_ratio, aligned)

    return _align(features, boxes, output_size, points_of, mode)


def ps_roi_align(features, boxes, output_size, *, spatial_scale=1.0, sampling_ratio=0):
    def points_of(box):
        return geometry.align_points(box, output_size, spatial_scale, sampling_ratio, True)

    channels = position_sensitive_channels(np.shape(features)[-1], output_size)
    return _align(features, boxes, output_size, points_of, channels=channels)


def roi_align_rotated(
    features,
    boxes,
    output_size,
    *,
    spatial_scale=1.0,
    sampling_ratio=0,
    aligned=True,
    clockwise=False,
    angle_unit="radians",
):
    def points_of(box):
        return geometry.rotated_points(
            box, output_size, spatial_scale, sampling_ratio, aligned, clockwise, angle_unit
        )

    return _align(features, boxes, output_size, points_of)


def multilevel_roi_align(
    features,
    boxes,
    output_size,
    *,
    spatial_scales,
    sampling_ratio=0,
    aligned=True,
    canonical_size=224,
    canonical_level=4,
    levels=None,
):
    if levels is None:
        levels = _levels(boxes, spatial_scales, canonical_size, canonical_level)
    options = {"output_size": output_size, "sampling_ratio": sampling_ratio, "aligned": aligned}
    return _by_level(roi_align, features, boxes, spatial_scales, levels, options)


def multilevel_roi_align_rotated(
    features,
    boxes,
    output_size,
    *,
    spatial_scales,
    sampling_ratio=0,
    aligned=True,
    clockwise=False,
    angle_unit="radians",
    canonical_size=224,
    canonical_level=4,
    levels=None,
):
    if levels is None:
        upright = [np.array([box[0], 0, 0, *box[3:5]]) for box in boxes]
        levels = _levels(upright, spatial_scales, canonical_size, canonical_level)
    options = {"output_size": output_size, "sampling_ratio": sampling_ratio, "aligned": aligned}
    options |= {"clockwise": clockwise, "angle_unit": angle_unit}
    return _by_level(roi_align_rotated, features, boxes, spatial_scales, levels, options)


def _levels(boxes, *rule):
    return [0 if box[0] == -1 else geometry.pyramid_level(box[1:], *rule) for box in boxes]


def _by_level(pool, features, boxes, spatial_scales, levels, options):
    """The gradient of `features` is a list, like `features` itself."""
    results = []
    for level, (level_map, scale) in enumerate(zip(features, spatial_scales, strict=True)):
        own_boxes = np.array(boxes, np.float64)
        own_boxes[np.asarray(levels) != level, 0] = -1
        results.append(pool(level_map, own_boxes, spatial_scale=scale, **options))

    def backward(grad_output):
        return {"features": [result.backward(grad_output)["features"] for result in results]}

    return Result(sum(result.output for result in results), backward)
