"""The Hessian of sum(output^2) / 2 times a direction, in both ways and under each mode."""

import tensorflow as tf

from tests.support import harness
from tf_roiops._tensorflow import library


def _traced(**options):
    return lambda function: tf.function(lambda **x: function(**x), autograph=False, **options)


MODES = {"eager": lambda function: function, "graph": _traced()}
if library.XLA_AVAILABLE:
    MODES["xla"] = _traced(jit_compile=True)


def _gradients(case, sources, tensors):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        loss = tf.reduce_sum(harness.function_of(case)(**tensors) ** 2) / 2
    return tape.gradient(loss, sources)


def in_reverse(case, direction, **tensors):
    sources = {name: tensors[name] for name in direction}
    with tf.GradientTape() as tape:
        tape.watch(sources)
        first = _gradients(case, sources, tensors)
    return tape.gradient(first, sources, tf.nest.map_structure(tf.constant, direction))


def forward(case, direction, **tensors):
    sources = {name: tensors[name] for name in direction}
    tangents = tf.nest.map_structure(tf.constant, direction)
    with tf.autodiff.ForwardAccumulator(sources, tangents) as accumulator:
        first = _gradients(case, sources, tensors)
    return accumulator.jvp(first)
