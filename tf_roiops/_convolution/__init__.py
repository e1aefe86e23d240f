"""Deformable convolution and its columns."""
