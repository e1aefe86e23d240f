"""The adapter for TensorFlow: its stock ops, its binding, `portable()` and the exporters."""
