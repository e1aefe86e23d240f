"""Helpers for tests under jit_compile=True."""

import pytest

from tests.support import harness
from tests.support.framework import flatten, with_gradients
from tf_roiops._core.stock import stock_for

needs_xla = pytest.mark.skipif(
    not stock_for().supports_jit(), reason="built without the XLA library"
)


def step_of(function, wrt):
    """Returns a function giving the output and the gradients of half its squared sum."""

    def step(tensors):
        sources = {name: x for name, x in tensors.items() if name in wrt}
        if not sources:
            return function(**tensors)
        return with_gradients(lambda own: function(**tensors | own), sources, lambda output: output)

    return step


def assert_same(got, expected):
    for a, b in zip(flatten(got), flatten(expected), strict=True):
        harness.assert_close(a, b)
