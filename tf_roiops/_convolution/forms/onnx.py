"""The convolution through ONNX's own node, or None where that would differ from ours."""

from collections.abc import Sequence

import tensorflow as tf

from tf_roiops._core.channels import to_back, to_front
from tf_roiops._tensorflow.onnx.nodes import onnx_node, runtime_version

_DEFORM_CONV_OPSET = 19
_DEFORM_CONV_RUNTIME = (1, 25)
# Off any map, and far from where a runtime's integers overflow.
_FARTHEST = 2.0**24


def deform_conv2d(
    opset: int,
    features: tf.Tensor,
    offsets: tf.Tensor,
    mask: Sequence[tf.Tensor],
    filters: tf.Tensor,
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: str,
    explicit_padding: Sequence[int],
    border: str,
) -> tf.Tensor | None:
    if opset < _DEFORM_CONV_OPSET or border != "zeros" or features.dtype != tf.float32:
        return None
    if runtime_version() < _DEFORM_CONV_RUNTIME:
        return None
    if not filters.shape.is_fully_defined() or not all(
        x.shape.rank is not None and x.shape[3] for x in (features, offsets, filters)
    ):
        return None
    *kernel, group_inputs, outputs = filters.shape.as_list()
    pads = [explicit_padding[:2], explicit_padding[2:]]
    if padding == "SAME":
        for axis, stride in enumerate(strides):
            side = 1 if stride == 1 else features.shape[axis + 1]
            if side is None:  # ONNX's padding cannot depend on the size.
                return None
            total = max((kernel[axis] - 1) * dilations[axis] - (side - 1) % stride, 0)
            pads[axis] = [total // 2, total - total // 2]
    offsets = tf.minimum(tf.maximum(offsets, -_FARTHEST), _FARTHEST)
    maps = [to_front(x, 1) for x in (features, offsets, *mask)]
    result = onnx_node(
        "DeformConv",
        [maps[0], tf.transpose(filters, [3, 2, 0, 1]), maps[1], tf.zeros([outputs]), *maps[2:]],
        [features.shape[0], outputs, *offsets.shape[1:3]],
        dilations=dilations,
        group=features.shape[3] // group_inputs,
        kernel_shape=kernel,
        offset_group=offsets.shape[3] // (2 * kernel[0] * kernel[1]),
        pads=[pads[0][0], pads[1][0], pads[0][1], pads[1][1]],
        strides=strides,
    )
    return to_back(result, 1)
