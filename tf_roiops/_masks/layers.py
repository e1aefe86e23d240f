"""Pasting as a layer."""

from typing import Any

import tensorflow as tf

from tf_roiops._core.layer import OpLayer, register, size_symbol
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.tracing import stand_in, trace_specs
from tf_roiops._masks.functions import paste_masks


@register
class PasteMasks(OpLayer):
    """`tf_roiops.paste_masks` as a layer: `layer(masks, boxes, image_size)`.

    `image_size` is `(height, width)`, and may be a tensor.
    """

    _takes_positions = True

    def __init__(
        self, *, threshold: float | None = 0.5, box_format: str = "xyxy", **kwargs: Any
    ) -> None:
        super().__init__({"threshold": threshold, "box_format": box_format}, **kwargs)
        # A bad option should fail on the line that gives it, not at the first call.
        trace_specs(lambda: self.call(stand_in([None] * 3), stand_in([None, 4]), (1, 1)))

    def call(self, masks: TensorLike, boxes: TensorLike, image_size: TensorLike) -> tf.Tensor:
        # Booleans are the same size in any policy, so rounding their masks would gain nothing.
        values = self._cast("masks", masks) if self.threshold is None else masks
        return paste_masks(values, self._positions(boxes), image_size, **self._options())

    def compute_output_spec(self, masks: Any, boxes: Any, image_size: Any) -> Any:
        return super().compute_output_spec(masks, boxes, size_symbol(image_size))
