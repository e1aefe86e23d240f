"""Stored models, portable graphs and converters."""
