"""What the package has only under TensorFlow. Importing this gives TensorFlow the ops."""

# First, so that a missing or unsuitable TensorFlow gets a clear error.
from tf_roiops._tensorflow.library import library_path

# isort: split
from tf_roiops._tensorflow import binding
from tf_roiops._tensorflow.litert.export import export_litert
from tf_roiops._tensorflow.onnx import join_tf2onnx
from tf_roiops._tensorflow.onnx.export import export_onnx
from tf_roiops._tensorflow.portable import portable

__all__ = ["export_litert", "export_onnx", "library_path", "portable"]

binding.register()
join_tf2onnx()
