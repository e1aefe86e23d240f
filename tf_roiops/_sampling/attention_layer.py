"""The whole module of multi-scale deformable attention."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tf_roiops._core import arguments
from tf_roiops._core.layer import OpLayer, refuse_several_shapes, register
from tf_roiops._core.shapes import ShapeLike, shape_of
from tf_roiops._core.stock import Array, TensorLike, stock_for
from tf_roiops._sampling.deformable import (
    ATTENTION_MODES,
    JOIN_LEVELS,
    counts_of,
    deform_attention,
    on_levels,
    read_level_shapes,
)


@register
class DeformAttention(OpLayer):
    """The multi-scale attention module of Deformable DETR (Zhu et al., 2021).

    The weights are four dense layers, for the offsets, the logits, the values and the output. A new
    layer weighs its points equally, and each head's points lie along a direction of its own.
    Locations stay in float32 under mixed precision.

    Args:
        num_heads: The number of heads, which share the channels equally.
        num_levels: The number of maps in the pyramid.
        num_points: The points that each head samples on each level, as an int or a count for each
            level.
        offset_scale: A factor for the offsets when the reference points are boxes.
        mode: "bilinear", or "discrete" to read one pixel as RT-DETRv2 does.
        **kwargs: The arguments of any Keras layer, such as `name` and `dtype`.

    Call arguments:
        - `query`: `[batch, queries, channels]`.
        - `value`: `[batch, pixels, channels]`. The pixels run row by row, and one level follows
          another.
        - `reference_points`: `[batch, queries, levels or 1, 2]` as (x, y) from 0 to 1; the
          predicted offsets are then in pixels. Or the last size is 4, as (centre x, centre y,
          width, height); a location is then `centre + offset / the level's points * size *
          offset_scale`.
        - `level_shapes`: `[levels, 2]` as (height, width). As a tensor, it lets one trace serve
          images of any size.
        - `value_mask`: `[batch, pixels]`. The value counts as zeros where this is False.

    Output:
        `[batch, queries, channels]`.

    Examples:
        >>> layer = DeformAttention(num_heads=2, num_levels=2, num_points=(3, 1))
        >>> query, value = tf.ones([1, 5, 8]), tf.ones([1, 20, 8])
        >>> layer(query, value, tf.fill([1, 5, 1, 2], 0.5), [(4, 4), (2, 2)]).shape
        TensorShape([1, 5, 8])
    """

    _takes_positions = _once_took_rounded = True

    def __init__(
        self,
        num_heads: int = 8,
        num_levels: int = 4,
        num_points: int | Sequence[int] = 4,
        offset_scale: float = 0.5,
        mode: str = "bilinear",
        **kwargs: Any,
    ) -> None:
        heads = arguments.integer("num_heads", num_heads)
        levels = arguments.integer("num_levels", num_levels)
        each: Any = num_points if hasattr(num_points, "__len__") else [num_points] * max(levels, 1)
        counts = counts_of(each, "num_points")
        if min(heads, levels, *counts) < 1 or len(counts) != levels:
            raise ValueError(
                "num_heads, num_levels and num_points must be at least 1, with one num_points or "
                f"one for each level, got {num_heads}, {num_levels} and {num_points}."
            )
        options = {
            "num_heads": heads,
            "num_levels": levels,
            "num_points": num_points,
            "offset_scale": arguments.number("offset_scale", offset_scale),
            "mode": arguments.choice("mode", mode, ATTENTION_MODES),
        }
        super().__init__(options, **kwargs)
        self.supports_masking = True
        self._counts = np.array(counts)

    def build(self, query_shape: ShapeLike, value_shape: ShapeLike) -> None:
        refuse_several_shapes("value", value_shape, JOIN_LEVELS)
        channels = query_shape[-1]
        if len(query_shape) != 3 or len(value_shape) != 3 or not (channels and value_shape[-1]):
            raise ValueError(
                "DeformAttention needs a query and a value of rank 3 whose channels are known, got "
                f"{query_shape} and {value_shape}."
            )
        if channels % self.num_heads:
            raise ValueError(
                f"query has {channels} channels, which is not a multiple of "
                f"num_heads={self.num_heads}."
            )

        def dense(name: str, units: int, shape: ShapeLike, **initializers: Any) -> Any:
            layer = keras.layers.Dense(units, name=name, dtype=self.dtype_policy, **initializers)
            layer.build(shape)
            return layer

        points = self.num_heads * int(self._counts.sum())
        spokes = keras.initializers.Constant(self._first_offsets().ravel().tolist())
        self.offset_dense = dense(
            "offsets", 2 * points, query_shape, kernel_initializer="zeros", bias_initializer=spokes
        )
        self.logit_dense = dense("logits", points, query_shape, kernel_initializer="zeros")
        self.value_dense = dense("values", channels, value_shape)
        self.output_dense = dense("output", channels, query_shape)

    def _first_offsets(self) -> np.ndarray:
        angles = 2 * np.pi * np.arange(self.num_heads) / self.num_heads
        directions = np.stack([np.cos(angles), np.sin(angles)], -1)
        directions /= np.abs(directions).max(-1, keepdims=True)
        steps = np.concatenate([np.arange(1, count + 1) for count in self._counts])
        return np.asarray(directions[:, None] * steps[:, None])

    def call(
        self,
        query: TensorLike,
        value: TensorLike,
        reference_points: TensorLike,
        level_shapes: TensorLike,
        value_mask: TensorLike | None = None,
    ) -> Array:
        read, stock = self._read, self._stock
        query, value = self._cast("query", query), self.value_dense(self._cast("value", value))
        if value_mask is not None:
            value = _zeroed(value, stock.cast(read.dense("value_mask", value_mask), "bool"))
        images, pixels, channels = stock.sizes(value, 3)
        shape = [*stock.sizes(query, 3)[:2], self.num_heads, int(self._counts.sum())]
        logits = read.positions("logits", self.logit_dense(query), value)
        offsets = read.positions("offsets", self.offset_dense(query), value)
        shapes = read_level_shapes(read, level_shapes)
        references = on_levels(
            read, "reference_points", self._positions(reference_points), value, shapes
        )
        locations = self._locate(offsets, references, shapes)
        attended = deform_attention(
            stock.reshape(value, [images, pixels, self.num_heads, channels // self.num_heads]),
            stock.reshape(locations, [*shape, 2]),
            stock.softmax(stock.reshape(logits, shape)),
            level_shapes=level_shapes,
            points_per_level=self._counts.tolist(),
            mode=self.mode,
        )
        return self.output_dense(attended)

    def _locate(self, offsets: Array, references: Array, shapes: Array) -> Array:
        """Works on all of a head's coordinates as one axis, since a short last axis is slow."""
        stock, given = self._stock, shape_of(references)
        if given.rank != 4 or given[2] not in (1, self.num_levels) or given[3] not in (2, 4):
            raise ValueError(
                f"reference_points must have shape [batch, queries, {self.num_levels} or 1, 2 or "
                f"4], with the last two sizes known, got {given}."
            )
        if not shape_of(shapes).fits([self.num_levels, 2]):
            raise ValueError(
                f"level_shapes must have a (height, width) for each of num_levels="
                f"{self.num_levels}, got shape {shapes.shape}."
            )
        level = np.repeat(np.arange(self.num_levels), 2 * self._counts)
        axis = np.arange(len(level)) % 2
        offsets = stock.reshape(offsets, [*stock.sizes(offsets, 3)[:2], self.num_heads, len(level)])
        flat = stock.reshape(references, [*stock.sizes(references, 4)[:2], 1, given[2] * given[3]])
        places = level % given[2] * given[3] + axis
        if given[3] == 2:
            sides = stock.take(stock.reshape(shapes, [-1]), 2 * level + 1 - axis)
            moves = offsets / stock.cast(stock.maximum(sides, 1), offsets.dtype.name)
        else:
            scale = stock.cast(self.offset_scale / self._counts[level], offsets.dtype.name)
            moves = offsets * (stock.take(flat, places + 2, axis=3) * scale)
        return stock.take(flat, places, axis=3) + moves

    def compute_output_shape(
        self, query_shape: ShapeLike, value_shape: ShapeLike | None = None
    ) -> ShapeLike:
        return tuple(query_shape)


def _zeroed(value: Array, is_real: Array) -> Array:
    stock, (images, pixels, _) = stock_for(value), shape_of(value)
    if not any(shape_of(is_real).fits([n, pixels]) for n in (images, 1)):
        raise ValueError(
            f"value_mask must have shape [batch, pixels], which is {value.shape[:2]} here, got "
            f"{is_real.shape}. {JOIN_LEVELS}"
        )
    return stock.where(stock.expand_dims(is_real, -1), value, 0)
