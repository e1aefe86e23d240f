"""Deformable RoI pooling that learns its own offsets."""

from collections.abc import Sequence
from typing import Any

import keras

from tf_roiops._boxes.box_layer import BoxLayer
from tf_roiops._boxes.call import ONE_MAP, Pooled
from tf_roiops._boxes.pooling import deform_ps_roi_pool
from tf_roiops._core import arguments, channels
from tf_roiops._core.arguments import Pair
from tf_roiops._core.layer import refuse_several_shapes, register
from tf_roiops._core.padding import is_ragged
from tf_roiops._core.shapes import ShapeLike, shape_of
from tf_roiops._core.stock import Array, TensorLike


@register
class DeformRoIPool(BoxLayer):
    """Pools each box, predicts an offset for each bin, and pools again with the offsets.

    The predictor reads the first result flattened as (row, column, channel), in either data format.
    Its last layer starts at zero. It gives an (x, y) pair for each bin and then, if `modulated`, a
    logit for each bin. The weights are each dense layer's kernel and bias, in order.

    Args:
        output_size: The number of bins, as an int or `(rows, columns)`.
        spatial_scale: The size of the map over the size of the image, such as `1 / 16` for stride
            16.
        sampling_ratio: The samples in a bin along each axis, at least 1.
        offset_scale: An offset of 1 moves a bin by this fraction of the box's size.
        hidden_units: The width of each of the predictor's ReLU layers.
        modulated: Whether to scale each bin by a predicted sigmoid, which starts at 0.5.
        box_format: The order of the four coordinates, as in `tf_roiops.roi_align`.
        data_format: "channels_last" or "channels_first". The default is
            `keras.config.image_data_format()`.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `features`: A feature map of shape `[batch, height, width, channels]`.
        - `boxes`: `[batch, N, 4]` in image pixels. Any other layout of
          `tf_roiops.deform_ps_roi_pool` also works.
        - `box_indices`, `boxes_per_image`, `image_size`: These are optional, and mean what they do
          in that function.

    Output:
        `[batch, N, rows, columns, channels]`.

    Examples:
        >>> DeformRoIPool(7, hidden_units=[32])(tf.ones([1, 20, 20, 8]), [[2, 2, 15, 12]]).shape
        TensorShape([1, 7, 7, 8])
    """

    def __init__(
        self,
        output_size: Pair,
        spatial_scale: float = 1.0,
        sampling_ratio: Pair = 4,
        offset_scale: float = 0.1,
        hidden_units: Sequence[int] = (1024, 1024),
        modulated: bool = False,
        *,
        box_format: str = "xyxy",
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "output_size": output_size,
            "spatial_scale": spatial_scale,
            "sampling_ratio": sampling_ratio,
            "offset_scale": offset_scale,
            "hidden_units": _widths(hidden_units),
            "modulated": arguments.flag("modulated", modulated),
            "box_format": box_format,
            "data_format": data_format,
        }
        stored = kwargs.pop("dense_layers", None)
        super().__init__(options, **kwargs)
        self._rows, self._columns = arguments.pair("output_size", output_size)
        self._channels_first = arguments.is_channels_first(self.data_format)
        if stored:
            *self.hidden, self.predictor = map(keras.layers.Dense.from_config, stored)
            return
        self.hidden = [
            keras.layers.Dense(units, "relu", dtype=self.dtype_policy, name=f"hidden_{index}")
            for index, units in enumerate(self.hidden_units)
        ]
        self.predictor = keras.layers.Dense(
            self._rows * self._columns * (3 if modulated else 2),
            kernel_initializer="zeros",
            dtype=self.dtype_policy,
            name="predictor",
        )

    def build(self, features_shape: ShapeLike) -> None:
        refuse_several_shapes("features", features_shape, ONE_MAP)
        axis = 1 if self._channels_first else -1
        channels = features_shape[axis] if len(features_shape) == 4 else None
        if channels is None:
            raise ValueError(
                f"features must have rank 4 and a known number of channels, got {features_shape}."
            )
        self.input_spec = keras.layers.InputSpec(ndim=4, axes={axis: channels})
        self._channels = channels
        width = self._rows * self._columns * channels
        for dense in (*self.hidden, self.predictor):
            dense.build((None, width))
            width = dense.units

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        dense = (*self.hidden, self.predictor)
        # Keras quantizes the dense layers one by one, and leaves it to their owner to record that.
        if any(layer.quantization_mode or layer.lora_enabled for layer in dense):
            config["dense_layers"] = [layer.get_config() for layer in dense]
        return config

    def _pool(self, *operands: TensorLike, **optional: TensorLike | None) -> Pooled:
        features, boxes = operands
        image = self._read.map("features", features)
        if self._channels_first:
            image = channels.map_to_back("features", image)
        plain = self._pool_at(image, boxes, None, **optional)
        offsets, logits = self._predict(_rows_of(plain))
        moved = _rows_of(self._pool_at(image, boxes, offsets, **optional))
        # TensorFlow's graph optimiser divides by zero on a broadcast product known to be empty.
        if logits is not None and 0 not in shape_of(moved):
            moved *= keras.activations.sigmoid(logits)
        if self._channels_first:
            moved = channels.to_front(moved, -3)
        return plain.with_values(moved) if is_ragged(plain) else moved

    def _pool_stand_ins(self, features_shape: Any, boxes: TensorLike, **extras: Any) -> Pooled:
        features = self._stock.stand_in(features_shape)
        return self._pool_at(features, boxes, None, data_format=self.data_format, **extras)

    def _pool_at(
        self, features: Array, boxes: TensorLike, offsets: Array | None, **extras: Any
    ) -> Pooled:
        names = ("output_size", "spatial_scale", "sampling_ratio", "offset_scale", "box_format")
        return deform_ps_roi_pool(
            features, boxes, offsets, **self._options(*names), group_size=1, **extras
        )

    def _predict(self, pooled: Array) -> tuple[Array, Array | None]:
        stock, bins = self._stock, self._rows * self._columns
        hidden = stock.reshape(pooled, [-1, bins * self._channels])
        for dense in (*self.hidden, self.predictor):
            hidden = dense(hidden)

        def per_bin(values: Array, depth: int) -> Array:
            return stock.reshape_like(values, pooled, depth)

        logits = per_bin(hidden[:, 2 * bins :], 1) if self.modulated else None
        return per_bin(hidden[:, : 2 * bins], 2), logits


def _widths(hidden_units: Any) -> list[int]:
    if not hasattr(hidden_units, "__len__"):
        raise TypeError(f"hidden_units must be a list of widths, got {hidden_units!r}.")
    widths = [arguments.integer("hidden_units", units) for units in hidden_units]
    if min(widths, default=1) < 1:
        raise ValueError(f"hidden_units must each be at least 1, got {widths}.")
    return widths


def _rows_of(pooled: Pooled) -> Array:
    return pooled.values if is_ragged(pooled) else pooled
