"""Tests of resizing maps and volumes."""
