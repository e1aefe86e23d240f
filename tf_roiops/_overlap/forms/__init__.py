"""Overlaps and suppression in stock TensorFlow ops, and in exported files.

In a file, suppression works only on the scores that pass the threshold. Those forms have sizes that
depend on the data, which the twins avoid so that XLA can compile them.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_roiops._core.specs import Attributes, Inputs
from tf_roiops._overlap.forms import litert, onnx, overlaps, suppression
from tf_roiops._tensorflow.forms import Choosing, Forms


def _with_size_rounded_up(call: Callable[..., Any], inputs: Inputs, attributes: Attributes) -> Any:
    """A server may ask for a new size with each image. This asks for up to a quarter more."""
    name = "max_detections" if "max_detections" in attributes else "max_output_size"
    size = attributes[name]
    if not 0 < size < 2**20:  # The op may refuse it, and its message should show that size.
        return call(inputs, attributes)
    step = 1 << max(size.bit_length() - 3, 0)
    kept = call(inputs, attributes | {name: -(-size // step) * step})
    shape = kept.shape.as_list()
    shape[-2 if name == "max_detections" else -1] = size
    return tf.raw_ops.Slice(input=kept, begin=[0] * kept.ndim, size=shape)


_suppressing = functools.partial(
    Forms,
    choosing=Choosing(("boxes", "scores", "score_threshold"), "scores", "iou_threshold"),
    restate=_with_size_rounded_up,
)
FORMS = {
    "RoiopsRotatedIou": Forms(overlaps.rotated_iou),
    "RoiopsNms": _suppressing(suppression.nms, onnx.nms, litert.nms),
    "RoiopsRotatedNms": _suppressing(suppression.rotated_nms),
    "RoiopsSelectDetections": _suppressing(
        suppression.select_detections, onnx.select_detections, litert.select_detections
    ),
}
