"""Runs every op's cases through JAX and the XLA handler. tests/check_cuda.py starts it."""

import argparse
import sys

import jax

from tests.support import cases, harness


def _check(case, dtype):
    with jax.default_matmul_precision("highest"):
        harness.check(case, dtype, jax.jit(harness.function_of(case)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform")
    parser.add_argument("--match", default="")
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    if jax.default_backend() != arguments.platform:
        sys.exit(f"JAX sees no {arguments.platform}. Install jax[cuda].")
    print(f"{jax.devices()[0].device_kind}; jax {jax.__version__}")

    passed = failed = 0
    for op in cases.OPS:
        for name in cases.names(op)[: 1 if arguments.quick else 3]:
            for dtype in harness.FLOAT_TYPES:
                title = f"{op} {name} {dtype}"
                if arguments.match not in title:
                    continue
                try:
                    _check(cases.get(op, name), dtype)
                    passed += 1
                except (AssertionError, jax.errors.JaxRuntimeError) as error:
                    failed += 1
                    print(f"FAILED {title}: {error}")
    print(f"{passed} passed, {failed} failed")
    sys.exit(bool(failed or not passed))


if __name__ == "__main__":
    main()
