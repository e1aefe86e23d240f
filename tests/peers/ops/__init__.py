"""Recorded outputs and gradients."""
