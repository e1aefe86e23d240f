"""The matching ops in stock TensorFlow ops."""
