"""Build logic shared by setup.py and Bazel. It is not installed."""
