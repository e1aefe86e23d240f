"""The adapter for JAX: its stock ops, its primitives, and their sharding."""
