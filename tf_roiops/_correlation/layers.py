"""Correlation as a layer. Options go to the constructor, and tensors to the call."""

from typing import Any

from tf_roiops._core.arguments import Pair
from tf_roiops._core.layer import OpLayer, register
from tf_roiops._core.shapes import ShapeLike
from tf_roiops._core.stock import Array, TensorLike
from tf_roiops._correlation.functions import Radius, correlation


@register
class Correlation(OpLayer):
    """Computes the cost volume of optical flow and stereo networks.

    The layer has no weights. [`correlation`][tf_roiops.correlation] describes what it computes.

    Args:
        radius: How many steps to search each way, at most 1,024: an int, `(y, x)` or
            `((up, down), (left, right))`. A stereo search over D disparities is `(0, (D - 1, 0))`,
            and has the largest disparity first.
        dilation: The pixels in one step: an int or `(y, x)`.
        groups: The channels are cut into this many equal runs, each with its own cost volume.
        reduction: "mean" or "sum", over the channels of a group.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features1`: `[batch, height, width, channels]`. Integers and booleans are taken as
          float32.
        - `features2`: The map to search in, of the same shape. It is cast to the type of
          `features1`.

    Output:
        `[batch, height, width, groups * window rows * window
        columns]`. The group varies slowest, and the column `j` fastest.

    Examples:
        >>> Correlation(4)(tf.ones([1, 6, 8, 16]), tf.ones([1, 6, 8, 16])).shape
        TensorShape([1, 6, 8, 81])
    """

    def __init__(
        self,
        radius: Radius,
        *,
        dilation: Pair = 1,
        groups: int = 1,
        reduction: str = "mean",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "radius": radius,
            "dilation": dilation,
            "groups": groups,
            "reduction": reduction,
            "data_format": data_format,
        }
        super().__init__(options, **kwargs)
        # A bad option should fail on the line that gives it, not at the first call.
        self.compute_output_shape([None] * 4, [None] * 4)

    def call(self, features1: TensorLike, features2: TensorLike) -> Array:
        maps = (
            self._cast("features1", features1, exactly=True),
            self._cast("features2", features2, exactly=True),
        )
        return correlation(*maps, **self._options())

    def compute_output_shape(self, features1_shape: ShapeLike, features2_shape: ShapeLike) -> Any:
        return self._output_shape(features1_shape, features2_shape)
