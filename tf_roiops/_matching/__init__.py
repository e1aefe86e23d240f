"""Matching predictions with targets, and the arithmetic that turns matches into a loss."""
