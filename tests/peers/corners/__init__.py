"""Corners and enclosing boxes, as OpenCV gives them."""
