"""Tests of the sampling family."""
