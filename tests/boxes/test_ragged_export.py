"""`model.export` makes ragged inputs dense. No served model may then pool their padding."""

import keras
import pytest
import tensorflow as tf

from tests.boxes.layer_cases import BOX_CASES
from tf_roiops import layers

pytestmark = pytest.mark.usefixtures("cpu")

VALUES = [tf.ones([2, 16, 16, 1]), tf.ragged.constant([[[0.0, 0, 8, 8]], []], ragged_rank=1)]


def functional(layer, channels=1, columns=4):
    maps = keras.Input((16, 16, channels))
    boxes = keras.Input((None, columns), ragged=True)
    is_pyramid = isinstance(layer, layers.MultilevelRoIAlign | layers.MultilevelRoIAlignRotated)
    return keras.Model([maps, boxes], layer([maps] * 2 if is_pyramid else maps, boxes))


@pytest.mark.parametrize("case", BOX_CASES, ids=lambda case: type(case.layer()).__name__)
def test_a_ragged_input_that_became_dense_is_refused(case, tmp_path):
    layer = case.layer()
    with pytest.raises(ValueError, match="boxes_per_image"):
        functional(layer, 12, layer._coordinates).export(str(tmp_path), verbose=False)


def test_so_is_that_of_a_subclassed_model(tmp_path):
    class Pooler(keras.Model):
        def __init__(self):
            super().__init__()
            self.align = layers.RoIAlign(1)

        def call(self, inputs):
            return self.align(*inputs)

    model = Pooler()
    model(VALUES)
    with pytest.raises(ValueError, match="boxes_per_image"):
        model.export(str(tmp_path), verbose=False)


def test_a_ragged_signature_serves_ragged_boxes(tmp_path):
    model = functional(layers.RoIAlign(1))
    signature = [
        [tf.TensorSpec([None, 16, 16, 1]), tf.RaggedTensorSpec([None, None, 4], ragged_rank=1)]
    ]
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", tf.function(lambda x: model(x), input_signature=signature))
    archive.write_out(str(tmp_path), verbose=False)
    assert tf.saved_model.load(str(tmp_path)).serve(VALUES).row_lengths().numpy().tolist() == [1, 0]
