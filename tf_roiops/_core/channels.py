"""Moves channels with stock ops. A native op moves them itself, if it has `channels_first`."""

from tf_roiops._core.shapes import shape_of
from tf_roiops._core.stock import Array, stock_for


def to_back(array: Array, axis: int) -> Array:
    return stock_for(array).moveaxis(array, axis, -1)


def to_front(array: Array, axis: int) -> Array:
    return stock_for(array).moveaxis(array, -1, axis)


def map_to_back(name: str, array: Array) -> Array:
    """For a layer that also needs a map in stock ops."""
    if shape_of(array).rank not in (None, 4):
        raise ValueError(f"{name} must have rank 4, got shape {array.shape}.")
    return to_back(array, -3)
