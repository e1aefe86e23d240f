"""The box ops again, in stock TensorFlow ops."""
