"""Correlation in stock TensorFlow ops."""

from tf_roiops._correlation.forms import twins
from tf_roiops._tensorflow.forms import Forms

FORMS = {"RoiopsCorrelation": Forms(twins.correlation, onnx=twins.for_onnx)}
