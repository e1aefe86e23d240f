"""RoIAlign through ONNX's own node. Each function returns None where that would differ."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._boxes.forms.boxes import Boxes
from tf_roiops._boxes.forms.twins import Ints, pyramid_boxes
from tf_roiops._tensorflow.onnx.nodes import at_least_one_pixel, onnx_node
from tf_roiops._tensorflow.sizes import reshape_keeping_zeros
from tf_roiops._tensorflow.twins.table import after_a_row_of_zeros

_HALF_PIXEL_OPSET = 16


def roi_align(
    opset: int,
    features: tf.Tensor,
    spatial_scale: float,
    output_size: Ints,
    sampling_ratio: Ints,
    aligned: bool,
    mode: str,
    **layout: Any,
) -> tf.Tensor | None:
    # ONNX takes a maximum over each sample's four corners, not over the samples.
    if mode == "max" or not _fits(opset, [features], layout["boxes"], sampling_ratio):
        return None
    boxes = Boxes([features], [spatial_scale], **layout)
    return _align(boxes, [spatial_scale], output_size, sampling_ratio[0], aligned)


def multilevel_roi_align(
    opset: int,
    features: Sequence[tf.Tensor],
    spatial_scales: Sequence[float],
    output_size: Ints,
    sampling_ratio: Ints,
    aligned: bool,
    **rule_and_layout: Any,
) -> tf.Tensor | None:
    if not _fits(opset, features, rule_and_layout["boxes"], sampling_ratio):
        return None
    boxes = pyramid_boxes(features, spatial_scales, **rule_and_layout)
    return _align(boxes, spatial_scales, output_size, sampling_ratio[0], aligned)


def _fits(opset: int, maps: Sequence[tf.Tensor], boxes: tf.Tensor, ratios: Ints) -> bool:
    return (
        opset >= _HALF_PIXEL_OPSET
        and max(ratios[0], 0) == max(ratios[1], 0)
        and maps[0].dtype == tf.float32
        and boxes.shape.rank is not None
        and all(level.shape.rank is not None and level.shape[3] for level in maps)
    )


def _align(
    boxes: Boxes, scales: Sequence[float], bins: Ints, ratio: int, aligned: bool
) -> tf.Tensor:
    x1, y1, x2, y2 = boxes.coordinates
    corners, live = tf.concat(boxes.coordinates, 1), boxes.good
    if aligned and ratio <= 0:
        # An inverted box has no samples, where a runtime would make room for a negative number.
        live &= (x2 > x1) & (y2 > y1)
        corners *= tf.cast(live, corners.dtype)
    images = tf.cast(boxes.image[:, 0], tf.int64)
    channels = boxes.maps[0].shape[3]
    area = bins[0] * bins[1]

    def pool(level: int, corners: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        pooled = onnx_node(
            "RoiAlign",
            [at_least_one_pixel(tf.transpose(boxes.maps[level], [0, 3, 1, 2])), corners, images],
            [corners.shape[0], channels, *bins],
            coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
            output_height=bins[0],
            output_width=bins[1],
            sampling_ratio=max(ratio, 0),
            spatial_scale=scales[level],
        )
        return tf.reshape(tf.transpose(pooled, [0, 2, 3, 1]), [-1, area * channels])

    if len(scales) == 1:  # No size then depends on the data, which some runtimes forbid.
        blocks = [pool(0, corners, images)]
        rows = tf.where(live[:, 0], tf.range(1, boxes.count + 1), 0)
    else:
        blocks, rows, earlier = [], 0, 0
        for level in range(len(scales)):
            here = (live & tf.equal(boxes.level, level))[:, 0]
            chosen, member = tf.where(here)[:, 0], tf.cast(here, tf.int32)
            blocks.append(pool(level, tf.gather(corners, chosen), tf.gather(images, chosen)))
            rows += member * (earlier + tf.cumsum(member))
            earlier += tf.size(chosen)
    pooled = tf.gather(after_a_row_of_zeros(*blocks), rows)
    return boxes.finish(
        reshape_keeping_zeros(pooled, [boxes.count, area, channels]), bins, channels
    )
