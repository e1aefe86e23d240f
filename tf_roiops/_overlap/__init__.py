"""Overlaps of rotated boxes, and suppression by them."""
