"""The programs in examples/ and benchmarks/."""
