"""The sampling ops in stock TensorFlow ops, and in ONNX's."""

from tf_roiops._sampling.forms import onnx, twins
from tf_roiops._tensorflow.forms import Choosing, Forms

FORMS = {
    "RoiopsGridSample": Forms(
        twins.grid_sample,
        onnx.grid_sample,
        choosing=Choosing(("grid",), applies=lambda given: given["mode"] == "nearest"),
    ),
    "RoiopsDenseImageWarp": Forms(twins.dense_image_warp, onnx.dense_image_warp),
    "RoiopsDeformAttention": Forms(
        twins.deform_attention,
        onnx.deform_attention,
        choosing=Choosing(("locations",), applies=lambda given: given["mode"] == "discrete"),
    ),
    "RoiopsDeformAggregate": Forms(twins.deform_aggregate, onnx.deform_aggregate),
}
