"""How boxes are divided among images. The native ops read the dense layouts themselves."""

import dataclasses

import tensorflow as tf

from tf_roiops._core import rounding, tensors
from tf_roiops._core.padding import (
    dense_rows,
    is_list_of_arrays,
    refuse_counts_beside_ragged,
    refused_unless,
)
from tf_roiops._core.tensors import TensorLike


@dataclasses.dataclass
class Boxes:
    """Boxes in a dense layout, and the way back to the layout that they came in."""

    coordinates: tf.Tensor
    box_indices: list[tf.Tensor]
    boxes_per_image: list[tf.Tensor]
    ragged_like: tf.RaggedTensor | None = None
    # For a list, the rows of each of its arrays.
    list_lengths: list[int | None] | None = None

    def flatten(self, name: str, per_box: TensorLike, rank: int) -> TensorLike:
        """Lays out an argument that has `rank` dimensions for each box as the boxes now are."""
        message = f"{name} must have as many rows for each image as boxes has"
        if self.ragged_like is not None and isinstance(per_box, tf.RaggedTensor):
            splits = self.ragged_like.row_splits
            same = tf.reduce_all(tf.equal(tf.cast(per_box.row_splits, splits.dtype), splits))
            return refused_unless(same, dense_rows(per_box), message)
        if self.list_lengths is not None and is_list_of_arrays(per_box, rank + 1):
            parts = [tensors.real_tensor(name, part) for part in per_box]
            lengths = [_known_rows(part) for part in parts]
            if not tf.TensorShape(lengths).is_compatible_with(self.list_lengths):
                raise ValueError(f"{message}: expected {self.list_lengths}, got {lengths}.")
            return tf.concat(parts, 0)
        return per_box

    def restore(self, pooled: tf.Tensor) -> tf.Tensor | tf.RaggedTensor:
        return pooled if self.ragged_like is None else self.ragged_like.with_values(pooled)


def read(
    boxes: TensorLike,
    features: tf.Tensor,
    columns: int,
    box_indices: TensorLike | None,
    boxes_per_image: TensorLike | None,
) -> Boxes:
    """Takes boxes of `columns` coordinates in any layout."""
    dtype = tensors.position_type(features)
    ragged = isinstance(boxes, tf.RaggedTensor)
    if not ragged and not is_list_of_arrays(boxes, 2):
        return Boxes(
            _coordinates(boxes, dtype, columns),
            tensors.indices("box_indices", box_indices),
            tensors.indices("boxes_per_image", boxes_per_image),
        )
    refuse_counts_beside_ragged(
        box_indices, boxes_per_image, names="box_indices and boxes_per_image"
    )
    images = _known_rows(boxes) if ragged else len(boxes)
    if features.shape.rank == 4 and not features.shape[:1].is_compatible_with([images]):
        raise ValueError(
            f"boxes must have an entry for each of the {features.shape[0]} images, got {images}."
        )
    if ragged:
        # tf.ragged.constant cannot see the rank of lists that are all empty.
        if boxes.shape.rank == 2 and boxes.values.shape == [0]:
            boxes = boxes.with_values(tf.zeros([0, columns], dtype))
        if boxes.shape.rank not in (None, 3):
            raise ValueError(
                f"Ragged boxes must have shape [B, None, {columns}], got {boxes.shape}."
            )
        coordinates = _coordinates(dense_rows(boxes, columns), dtype, columns)
        return Boxes(coordinates, [], [boxes.row_lengths()], ragged_like=boxes)
    parts = [_coordinates(part, dtype, columns) for part in boxes]
    for image, part in enumerate(parts):
        if not part.shape.is_compatible_with([None, columns]):
            raise ValueError(f"boxes[{image}] must have shape [N, {columns}], got {part.shape}.")
    counts = [_row_count(part) for part in parts]
    return Boxes(
        tf.concat(parts, 0), [], [tf.stack(counts)], list_lengths=list(map(_known_rows, parts))
    )


def _known_rows(tensor: tf.Tensor | tf.RaggedTensor) -> int | None:
    return tensor.shape[0] if tensor.shape.rank else None


def _row_count(tensor: tf.Tensor) -> int | tf.Tensor:
    known = _known_rows(tensor)
    return tf.shape(tensor)[0] if known is None else known


def _coordinates(value: TensorLike, dtype: tf.DType, columns: int) -> tf.Tensor:
    try:
        tensor = tensors.real_tensor("boxes", value, dtype)
    except ValueError as error:
        cure = "If images have different numbers of boxes, give a list with an array for each."
        raise ValueError(f"{error} {cure}") from None
    rounding.refuse("boxes", tensor)
    # An empty list has no columns to count.
    if tensor is not value and tensor.shape.rank in (1, 2) and tensor.shape[-1] == 0:
        tensor = tf.reshape(tensor, [*tensor.shape, columns])
    return tensors.cast(tensor, dtype)
