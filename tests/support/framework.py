"""The framework that the common suites run on, which is Keras' back end. See `make test-jax`."""

import contextlib
import os

import numpy as np

IS_JAX = os.environ.get("KERAS_BACKEND") == "jax"

if IS_JAX:
    import jax
    from jax import numpy as jnp

    # For tests that are marked `tensorflow`, and so do not run here.
    tf = None
    constant, stack, moveaxis, take = jnp.asarray, jnp.stack, jnp.moveaxis, jnp.take
    reshape, flatten, map_structure = jnp.reshape, jax.tree.leaves, jax.tree.map
    # What a kernel raises for a bad value.
    REFUSED_VALUE = jax.errors.JaxRuntimeError, ValueError

    def as_numpy(dtype):
        return jnp.dtype(dtype)

    def allowing(dtype):
        return jax.enable_x64() if dtype == "float64" else contextlib.nullcontext()

    def is_on_gpu():
        return jax.default_backend() == "gpu"

    def with_gradients(function, sources, upstream=None):
        """Returns `function(sources)` and the sources' gradients. `upstream` maps the output."""
        output, pull_back = jax.vjp(function, sources)
        return output, pull_back(upstream(output) if upstream else jnp.ones_like(output))[0]

    compiled = jax.jit

    def vectorized(function, stacked):
        """Maps a function over a first axis, and checks that it needed no loop."""
        traced = jax.jit(jax.vmap(function)).lower(stacked)
        assert "stablehlo.while" not in traced.as_text()
        return traced.compile()(stacked)

else:
    import tensorflow as tf

    from tests.support.vectorizing import without_a_loop

    constant, stack, moveaxis = tf.constant, tf.stack, tf.experimental.numpy.moveaxis
    reshape, flatten, map_structure = tf.reshape, tf.nest.flatten, tf.nest.map_structure
    REFUSED_VALUE = tf.errors.InvalidArgumentError

    def take(array, indices, axis):
        return tf.gather(array, indices, axis=axis)

    def as_numpy(dtype):
        return tf.as_dtype(dtype).as_numpy_dtype

    def allowing(dtype):
        return contextlib.nullcontext()

    def is_on_gpu():
        return "GPU" in tf.identity(0.0).device

    def with_gradients(function, sources, upstream=None):
        with tf.GradientTape() as tape:
            tape.watch(sources)
            output = function(sources)
        gradients = tape.gradient(output, sources, upstream and upstream(output))
        assert all(x is not None for x in flatten(gradients)), "a source has no gradient"
        return output, map_structure(tf.convert_to_tensor, gradients)

    def compiled(function):
        return tf.function(function, jit_compile=True, autograph=False)

    def vectorized(function, stacked):
        return without_a_loop(lambda x: tf.vectorized_map(function, x), stacked)


def to_numpy(structure):
    return map_structure(np.array, structure)
