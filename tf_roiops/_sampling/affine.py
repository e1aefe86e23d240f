"""The grid of an affine map. It is a few stock ops, so it runs and converts anywhere."""

import tensorflow as tf

from tf_roiops._core import arguments, rounding, tensors
from tf_roiops._core.sizes import Size, sizes, with_shape
from tf_roiops._core.tensors import TensorLike
from tf_roiops._core.twins import as_position


def affine_grid(
    theta: TensorLike, size: TensorLike, *, align_corners: bool = False, name: str | None = None
) -> tf.Tensor:
    """Makes the grid with which `grid_sample` applies an affine transformation.

    Each output pixel reads the input at `theta @ (x, y, 1)`, where x and y run from -1 to 1.

    Args:
        theta: `[batch, 2, 3]`, or `[batch, 3, 4]` for volumes. It gets gradients.
        size: The output's `(height, width)` or `(depth, height, width)`. It may be a tensor.
        align_corners: Give the value that `grid_sample` will get.
        name: A name for the ops.

    Returns:
        `[batch, *size, 2 or 3]`, in float64 if `theta` is, and otherwise in float32.

    Examples:
        >>> affine_grid([[[1, 0, 0.25], [0, 1, 0]]], (1, 2))[0, 0].numpy().tolist()
        [[-0.25, 0.0], [0.75, 0.0]]
    """
    shrink = arguments.flag("align_corners", align_corners)
    with tf.name_scope(name or "affine_grid"):
        matrix = tensors.real_tensor("theta", theta)
        sides = _read_sides(size, matrix)
        known = [None if tf.is_tensor(side) else side for side in sides]
        rounding.refuse_unless_small("theta", matrix, known, span=2)
        matrix = as_position(tensors.cast(matrix, tensors.position_type(matrix)))
        axes = len(sides)
        if not matrix.shape.is_compatible_with([None, axes, axes + 1]):
            raise ValueError(
                f"theta must have shape [batch, {axes}, {axes + 1}] for a size of {axes} numbers, "
                f"got {matrix.shape}."
            )
        if not matrix.shape[1:].is_fully_defined():
            matrix = with_shape("theta", matrix, [sizes(matrix, 3)[0], axes, axes + 1])
        # Sums and not a matrix product, which a GPU may round to TensorFloat-32.
        columns = matrix[(slice(None), *[None] * axes)]
        grid = columns[..., axes]
        for axis, side in enumerate(sides):
            length = tf.cast(side, matrix.dtype)
            steps = 2 * tf.cast(tf.range(side), matrix.dtype) - (length - 1)
            along = steps / tf.maximum(length - int(shrink), 1)
            grid += columns[..., axes - 1 - axis] * along[(..., *[None] * (axes - axis))]
        return grid


def _read_sides(size: TensorLike, theta: tf.Tensor) -> list[Size]:
    # A size whose length is unknown has as many numbers as theta has rows.
    is_vague = tf.is_tensor(size) and not size.shape.is_fully_defined()
    counts = [theta.shape[1]] if is_vague and theta.shape[1:2] in ([2], [3]) else [2, 3]
    return tensors.sides("size", size, counts, tensors.SIDES_OF_MAP_OR_VOLUME)
