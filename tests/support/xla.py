"""Helpers for tests under jit_compile=True."""

import pytest
import tensorflow as tf

from tests.support import harness
from tf_roiops._tensorflow import library

needs_xla = pytest.mark.skipif(not library.XLA_AVAILABLE, reason="built without the XLA library")


def compiled(function):
    return tf.function(function, jit_compile=True, autograph=False)


def step_of(function, wrt):
    """Returns a function giving the output and the gradients of half its squared sum."""

    def step(tensors):
        sources = {name: x for name, x in tensors.items() if name in wrt}
        with tf.GradientTape() as tape:
            tape.watch(sources)
            output = function(**tensors)
        if not sources:
            return output
        return output, tape.gradient(output, sources, output)

    return step


def assert_same(got, expected):
    for a, b in zip(tf.nest.flatten(got), tf.nest.flatten(expected), strict=True):
        harness.assert_close(tf.convert_to_tensor(a), tf.convert_to_tensor(b))
