"""Builds and drives the kernels without TensorFlow, through cc/testing. See docs/testing.md."""
