"""Pasting in stock TensorFlow ops, and in exported files."""

from tf_roiops._masks.forms import exported, twins
from tf_roiops._tensorflow.forms import Choosing, Forms

FORMS = {
    "RoiopsPasteMasks": Forms(
        twins.paste_masks,
        onnx=exported.paste_masks,
        litert=exported.paste_masks,
        choosing=Choosing(("masks", "boxes"), threshold="threshold"),
    ),
    "RoiopsPasteMaskValues": Forms(
        twins.paste_values,
        choosing=Choosing(("boxes",), applies=lambda given: given["convention"] == "torchvision"),
    ),
}
