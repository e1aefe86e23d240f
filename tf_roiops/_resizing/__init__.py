"""Resizing maps and volumes."""
