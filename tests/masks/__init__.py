"""Tests of pasting masks."""
