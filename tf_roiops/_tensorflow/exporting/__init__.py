"""What the two exporters share: tracing, rewriting, converting apart, and the check."""
