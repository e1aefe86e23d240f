"""Pasting as a layer."""

from collections.abc import Callable
from typing import Any

from tf_roiops._core.layer import OpLayer, register, size_symbol
from tf_roiops._core.shapes import ShapeLike
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._masks.functions import paste_masks


@register
class PasteMasks(OpLayer):
    """Stretches each mask over its box in an image, as the last step of Mask R-CNN does.

    The layer has no weights. [`paste_masks`][tf_roiops.paste_masks] describes what it computes.

    Args:
        threshold: The least value that counts as inside. None gives the values themselves.
        convention: "detectron2" uses the box as it is. "torchvision" first widens it, and cuts it
            to whole pixels.
        box_format: The order of the four coordinates, as in `roi_align`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `masks`: `[..., h, w]`, such as probabilities. Integers and booleans are taken as float32.
        - `boxes`: `[..., 4]`, one for each mask, in the image's pixels.
        - `image_size`: The `(height, width)` of the result. If it varies, pass the output of a
          layer of your own that returns `tf.shape(images)[1:3]`.
        - `boxes_per_image`: For `[batch, N, 4]` boxes, how many of each image's are real.

    Output:
        `[..., height, width]`: booleans. With `threshold=None`, it holds the interpolated values.

    Examples:
        >>> masks, boxes = tf.ones([1, 1, 28, 28]), tf.constant([[[2.0, 1, 6, 4]]])
        >>> int(tf.math.count_nonzero(PasteMasks()(masks, boxes, (8, 10))))
        12
    """

    _takes_positions = True

    def __init__(
        self,
        *,
        threshold: float | None = 0.5,
        convention: str = "detectron2",
        box_format: str = "xyxy",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            {"threshold": threshold, "convention": convention, "box_format": box_format}, **kwargs
        )
        # A bad option should fail on the line that gives it, not at the first call.
        self._traced(lambda stand_in: self.call(stand_in([None] * 3), stand_in([None, 4]), (1, 1)))

    def call(
        self,
        masks: TensorLike,
        boxes: TensorLike,
        image_size: TensorLike,
        boxes_per_image: TensorLike | None = None,
    ) -> Array:
        # Booleans are the same size in any policy, so rounding their masks would gain nothing.
        values = self._cast("masks", masks, exactly=True) if self.threshold is None else masks
        rows = self._positions(boxes)
        return paste_masks(
            values, rows, image_size, boxes_per_image=boxes_per_image, **self._options()
        )

    def compute_output_spec(
        self, masks: Any, boxes: Any, image_size: Any, boxes_per_image: Any = None
    ) -> Any:
        return super().compute_output_spec(masks, boxes, size_symbol(image_size), boxes_per_image)

    def compute_output_shape(self, masks_shape: ShapeLike, boxes_shape: ShapeLike) -> Any:
        """The image's size is a value, so shapes alone leave it unknown."""

        def paste(stand_in: Callable[..., Array]) -> Array:
            return self.call(stand_in(masks_shape), stand_in(boxes_shape), stand_in([2], "int32"))

        return self._traced(paste)
