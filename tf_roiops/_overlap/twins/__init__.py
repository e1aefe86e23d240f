"""The overlap ops in stock TensorFlow ops."""
