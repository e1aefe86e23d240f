"""The grid of an affine map. It is a few stock ops, so it runs and converts anywhere."""

from tf_roiops._core import arguments, rounding
from tf_roiops._core.reading import SIDES_OF_MAP_OR_VOLUME, Reader, precision_of
from tf_roiops._core.shapes import as_shape, is_array, shape_of
from tf_roiops._core.stock import Array, Size, TensorLike, stock_for


def affine_grid(
    theta: TensorLike, size: TensorLike, *, align_corners: bool = False, name: str | None = None
) -> Array:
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
    read = Reader(stock_for(theta, size), "AffineGrid")
    stock = read.stock
    with stock.name_scope(name or "affine_grid"):
        matrix = read.real("theta", theta)
        sides = _read_sides(read, size, matrix)
        known = as_shape(sides)
        rounding.refuse_unless_small("theta", matrix, known, span=2)
        matrix = stock.as_position(stock.cast(matrix, precision_of(matrix)))
        axes = len(sides)
        if not shape_of(matrix).fits([None, axes, axes + 1]):
            raise ValueError(
                f"theta must have shape [batch, {axes}, {axes + 1}] for a size of {axes} numbers, "
                f"got {matrix.shape}."
            )
        if not shape_of(matrix)[1:].is_known:
            matrix = stock.with_shape("theta", matrix, [stock.sizes(matrix, 3)[0], axes, axes + 1])
        # Sums and not a matrix product, which a GPU may round to TensorFloat-32.
        columns = matrix[(slice(None), *[None] * axes)]
        grid = columns[..., axes]
        for axis, side in enumerate(sides):
            length = stock.cast(side, matrix.dtype.name)
            steps = 2 * stock.arange(side, matrix.dtype.name) - (length - 1)
            along = steps / stock.maximum(length - int(shrink), 1)
            grid += columns[..., axes - 1 - axis] * along[(..., *[None] * (axes - axis))]
        return grid


def _read_sides(read: Reader, size: TensorLike, theta: Array) -> list[Size]:
    # A size whose length is unknown has as many numbers as theta has rows.
    is_vague = is_array(size) and not shape_of(size).is_known
    counts = [theta.shape[1]] if is_vague and shape_of(theta)[1:2] in ((2,), (3,)) else [2, 3]
    return read.sides("size", size, counts, SIDES_OF_MAP_OR_VOLUME)
