"""See docs/testing.md."""
