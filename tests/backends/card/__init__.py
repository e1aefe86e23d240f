"""The parts of check_cuda.py."""
