"""Tests of rotated IoU and suppression."""
