"""The kernels of every op, without TensorFlow."""
