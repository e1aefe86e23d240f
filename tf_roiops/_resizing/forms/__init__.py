"""Resizing in stock TensorFlow ops, and in exported files."""

from tf_roiops._resizing.forms import exported, twins
from tf_roiops._tensorflow.forms import Forms

FORMS = {"RoiopsInterpolate": Forms(twins.interpolate, exported.for_onnx, exported.for_litert)}
