"""Notices that `model.export` has made a layer's ragged boxes dense."""

import tensorflow as tf

from tf_roiops._core.tensors import TensorLike


class Raggedness:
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
