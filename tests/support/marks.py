"""Keeps a sample of a costly test in CI, and leaves the rest to `make test-slow`."""

import pytest


def slow_unless(values, is_quick):
    """Returns `values` as parameters. A tuple is spread over the test's arguments."""
    rows = (x if isinstance(x, tuple) else (x,) for x in values)
    return [pytest.param(*x, marks=[] if is_quick(*x) else [pytest.mark.slow]) for x in rows]
