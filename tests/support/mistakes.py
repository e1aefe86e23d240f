"""Assertions on how and when a wrong call is refused."""

import re

import pytest

from tests.support import harness
from tests.support.framework import REFUSED_VALUE, compiled, tf


def assert_refused_early(function, tensors, message):
    """Eagerly and while tracing, the call raises a Python error that matches `message`."""
    with pytest.raises(harness.MISTAKE, match=message):
        function(**tensors)
    with pytest.raises(harness.MISTAKE) as caught:
        compiled(function)(**tensors) if tf is None else harness.trace(function, tensors)
    _assert_says(caught.value, message)


def assert_refused_by_the_kernel(function, tensors, message):
    """A graph that knows no sizes traces well, and raises when it runs. JAX has no such graph."""
    if tf is None:
        return assert_refused_early(function, tensors, message)
    traced = harness.trace(function, tensors, lambda _, x: [None] * x.shape.rank)
    with pytest.raises(REFUSED_VALUE) as caught:
        traced(**tensors)
    _assert_says(caught.value, message)


def _assert_says(error, message):
    # TensorFlow adds a stack and a dump of the node, in which any argument's name may appear.
    lines = str(error).split("for '{{node")[0].splitlines()
    own = [line for line in lines if not line.startswith(("  ", "\t", "Detected at node"))]
    assert re.search(message, "\n".join(own)), str(error)
