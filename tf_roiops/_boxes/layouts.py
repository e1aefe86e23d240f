"""How boxes are divided among images. The native ops read the dense layouts themselves."""

import dataclasses

from tf_roiops._core import rounding
from tf_roiops._core.padding import (
    is_list_of_arrays,
    is_ragged,
    refuse_counts_beside_ragged,
    refused_unless,
)
from tf_roiops._core.reading import Reader, precision_of
from tf_roiops._core.shapes import Shape, shape_of
from tf_roiops._core.stock import Array, TensorLike


@dataclasses.dataclass
class Boxes:
    """Boxes in a dense layout, and the way back to the layout that they came in."""

    coordinates: Array
    box_indices: list[Array]
    boxes_per_image: list[Array]
    ragged_like: Array | None = None
    # For a list, the rows of each of its arrays.
    list_lengths: list[int | None] | None = None

    def flatten(self, read: Reader, name: str, per_box: TensorLike, rank: int) -> TensorLike:
        """Lays out an argument that has `rank` dimensions for each box as the boxes now are."""
        stock, message = read.stock, f"{name} must have as many rows for each image as boxes has"
        if self.ragged_like is not None and is_ragged(per_box):
            (rows, own), (counts,) = stock.unpack_ragged(per_box), self.boxes_per_image
            same = stock.all(stock.equal(stock.cast(own, counts.dtype.name), counts))
            return refused_unless(same, rows, message)
        if self.list_lengths is not None and is_list_of_arrays(per_box, rank + 1):
            parts = [read.real(name, part) for part in per_box]
            lengths = [_known_rows(part) for part in parts]
            if not Shape(lengths).fits(self.list_lengths):
                raise ValueError(f"{message}: expected {self.list_lengths}, got {lengths}.")
            return stock.concat(parts, 0)
        return per_box

    def restore(self, pooled: Array) -> Array:
        return pooled if self.ragged_like is None else self.ragged_like.with_values(pooled)


def read_boxes(
    read: Reader,
    boxes: TensorLike,
    features: Array,
    columns: int,
    box_indices: TensorLike | None,
    boxes_per_image: TensorLike | None,
) -> Boxes:
    """Takes boxes of `columns` coordinates in any layout."""
    stock, dtype, ragged = read.stock, precision_of(features), is_ragged(boxes)
    if not ragged and not is_list_of_arrays(boxes, 2):
        return Boxes(
            _coordinates(read, boxes, dtype, columns),
            read.indices("box_indices", box_indices),
            read.indices("boxes_per_image", boxes_per_image),
        )
    refuse_counts_beside_ragged(
        box_indices, boxes_per_image, names="box_indices and boxes_per_image"
    )
    images = _known_rows(boxes) if ragged else len(boxes)
    if shape_of(features).rank == 4 and not shape_of(features)[:1].fits([images]):
        raise ValueError(
            f"boxes must have an entry for each of the {features.shape[0]} images, got {images}."
        )
    if ragged:
        # tf.ragged.constant cannot see the rank of lists that are all empty.
        if shape_of(boxes).rank == 2 and shape_of(boxes.values) == (0,):
            boxes = boxes.with_values(stock.full([0, columns], 0.0))
        if shape_of(boxes).rank not in (None, 3):
            raise ValueError(
                f"Ragged boxes must have shape [B, None, {columns}], got {boxes.shape}."
            )
        rows, lengths = stock.unpack_ragged(boxes, columns)
        return Boxes(_coordinates(read, rows, dtype, columns), [], [lengths], ragged_like=boxes)
    parts = [_coordinates(read, part, dtype, columns) for part in boxes]
    for image, part in enumerate(parts):
        if not shape_of(part).fits([None, columns]):
            raise ValueError(f"boxes[{image}] must have shape [N, {columns}], got {part.shape}.")
    counts = stock.convert([stock.sizes(part, 2)[0] for part in parts])
    return Boxes(stock.concat(parts, 0), [], [counts], list_lengths=list(map(_known_rows, parts)))


def _known_rows(array: Array) -> int | None:
    return next(iter(shape_of(array)), None)


def _coordinates(read: Reader, value: TensorLike, dtype: str, columns: int) -> Array:
    try:
        array = read.real("boxes", value, dtype)
    except ValueError as error:
        cure = "If images have different numbers of boxes, give a list with an array for each."
        raise ValueError(f"{error} {cure}") from None
    rounding.refuse("boxes", array)
    # An empty list has no columns to count.
    if array is not value and shape_of(array).rank in (1, 2) and array.shape[-1] == 0:
        array = read.stock.reshape(array, [*array.shape, columns])
    return read.stock.cast(array, dtype)
