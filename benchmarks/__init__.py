"""Times tf_roiops beside other libraries. Run `python -m benchmarks --help`."""
