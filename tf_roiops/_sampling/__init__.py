"""Ops that sum interpolated samples: grid sampling, warping, attention and aggregation."""
