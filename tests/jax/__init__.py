"""Tests of what is particular to JAX. `make test-jax` runs them."""
