"""Pasting masks from their boxes into an image."""
