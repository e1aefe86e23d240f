"""Ragged tensors: their rows, and an export that has made them dense."""

import itertools

import tensorflow as tf

from tf_roiops._core.padding import refused_unless
from tf_roiops._core.stock import TensorLike
from tf_roiops._tensorflow.sizes import at_least, sizes


def unpack_ragged(
    ragged: tf.RaggedTensor, columns: int | None = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the rows of all images as one dense tensor, and how many each image has."""
    rows = ragged.values
    if not isinstance(rows, tf.RaggedTensor):
        return rows, ragged.row_lengths()
    # tf.ragged.constant makes every dimension ragged unless told otherwise. XLA has no kernel for
    # to_tensor, so the sizes are worked out from how many rows each level has.
    flat = sizes(rows.flat_values)
    counts = [*(sizes(splits, 1)[0] - 1 for splits in rows.nested_row_splits), flat[0]]
    widths = [columns or inner // at_least(outer, 1) for outer, inner in itertools.pairwise(counts)]
    even = tf.reduce_all(
        [
            tf.reduce_all(tf.equal(lengths, tf.cast(width, lengths.dtype)))
            for lengths, width in zip(rows.nested_row_lengths(), widths, strict=True)
        ]
    )
    message = "Boxes, and what goes with them, may be ragged only in the number of boxes per image"
    values = refused_unless(even, rows.flat_values, message)
    return tf.reshape(values, [counts[0], *widths, *flat[1:]]), ragged.row_lengths()


class RaggedWatch:
    """Whether a layer's boxes were ragged: in a Functional model's graph, and in its real calls."""

    def __init__(self) -> None:
        self.declared: set[bool] = set()
        self._called: set[bool] = set()

    def see(self, boxes: TensorLike, has_counts: bool) -> None:
        is_ragged = isinstance(boxes, tf.RaggedTensor)
        if is_ragged or tf.executing_eagerly():
            self._called.add(is_ragged)
        elif (
            {True} in (self.declared, self._called)
            and isinstance(boxes, tf.Tensor)
            and boxes.shape.rank in (3, 4)
            and not has_counts
            and _is_saving()
        ):
            raise ValueError(
                "This layer's boxes are ragged, but the export has made them dense, so the served "
                "model would take their padding for boxes. Give the layer padded boxes and "
                "boxes_per_image, or give keras.export.ExportArchive a tf.function that takes a "
                "tf.RaggedTensorSpec."
            )


def _is_saving() -> bool:
    # There is no public way to tell. Imported here, so that nothing else depends on it.
    from tensorflow.python.saved_model import save_context

    return bool(save_context.in_save_context())
