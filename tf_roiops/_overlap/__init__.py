"""Overlaps of boxes, suppression by them, and the corners of rotated boxes."""
