"""Deformable convolution in stock TensorFlow ops, and in ONNX's."""

from tf_roiops._convolution.forms import onnx, twins
from tf_roiops._tensorflow.forms import Forms

FORMS = {
    "RoiopsDeformConv2D": Forms(twins.deform_conv2d, onnx=onnx.deform_conv2d),
    "RoiopsDeformIm2col": Forms(twins.deform_im2col, output_to_front=twins.columns_to_front),
}
