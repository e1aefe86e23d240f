"""Every op inside TensorFlow."""
