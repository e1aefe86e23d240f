"""A two-stage detector in plain Keras. See docs/detector.md."""
