"""Every op and gradient under jit_compile=True."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness
from tests.support.framework import compiled
from tests.support.marks import slow_unless
from tests.support.processes import start_python
from tests.support.xla import assert_same, needs_xla, step_of
from tf_roiops import layers

pytestmark = needs_xla


@pytest.mark.covers
@pytest.mark.parametrize("dtype", harness.FLOAT_TYPES)
@pytest.mark.parametrize("variant", cases.VARIANTS)
def test_outputs_and_gradients_are_the_references(variant, dtype, device):
    case = cases.small(variant)
    function = harness.function_of(case)
    harness.check(case, dtype, function=compiled(lambda **tensors: function(**tensors)))


@pytest.mark.parametrize(
    ("variant", "kept"),
    slow_unless(
        itertools.product(cases.having("per_row"), ["some", "none"]),
        lambda variant, kept: variant in cases.OPS[:: 1 if kept == "some" else 4],
    ),
)
def test_a_count_decided_inside_the_cluster(variant, kept, device):
    """The dropped rows hold NaN."""
    case = cases.small(variant)
    tensors = harness.tensors_of(case)
    names = case.given(case.per_row)
    count = len(tensors[names[0]])
    keep = tf.constant((np.arange(count) % 2 == 1) & (kept == "some"))
    for name in names:
        if tensors[name].dtype.is_floating:
            rows = tf.reshape(keep, [count] + [1] * (tensors[name].shape.rank - 1))
            tensors[name] = tf.where(rows, tensors[name], np.nan)

    def step(tensors, keep):
        chosen = {name: tf.boolean_mask(tensors[name], keep) for name in names}
        return step_of(harness.function_of(case), case.differentiable)(tensors | chosen)

    assert_same(compiled(step)(tensors, keep), step(tensors, keep))


def test_fit_compiles_and_learns_as_it_does_uncompiled(device):
    def losses(jit_compile):
        keras.utils.set_random_seed(0)
        image, boxes = keras.Input((12, 12, 3)), keras.Input((2, 4))
        features = layers.DeformConv2D(4, 3, padding="same", modulated=True)(image)
        bins = keras.layers.Conv2D(16, 1)(features)
        pooled = layers.DeformRoIPool(2, hidden_units=(8,))(features, boxes)
        pooled += layers.RoIAlign(2)(features, boxes) + layers.RoIPool(2)(features, boxes)
        pooled += layers.MultilevelRoIAlign(2, spatial_scales=[1, 0.5])([features] * 2, boxes)
        pooled += layers.RoIAlignRotated(2)(
            features, keras.ops.pad(boxes, [(0, 0), (0, 0), (0, 1)])
        )
        pooled += layers.PSRoIPool(2)(bins, boxes) + layers.PSRoIAlign(2)(bins, boxes)
        pooled += layers.DeformPSRoIPool(2)(bins, boxes, pooled[..., :2] / 16)
        model = keras.Model([image, boxes], pooled)
        model.compile("sgd", "mse", jit_compile=jit_compile)
        assert model.jit_compile == jit_compile
        rng = np.random.default_rng(0)
        inputs = [rng.random((4, 12, 12, 3)), np.tile([[1, 1, 8, 9], [3, 2, 11, 7.0]], (4, 1, 1))]
        history = model.fit(inputs, np.ones((4, 2, 2, 2, 4)), epochs=3, shuffle=False, verbose=0)
        return history.history["loss"]

    with_xla = losses(True)
    assert with_xla[-1] < with_xla[0]
    np.testing.assert_allclose(with_xla, losses(False), rtol=1e-4)


NEW_PROCESS = """
import sys
import numpy as np
import tensorflow as tf
tf.config.threading.set_intra_op_parallelism_threads(2)
tf.function(lambda x: x + 1, jit_compile=True)(1.0)  # XLA's registry is now closed.
import tf_roiops

features = tf.random.normal([1, 32, 32, 64], seed=0)
boxes = tf.tile([[1.0, 2, 25, 30]], [64, 1])
expected = tf_roiops.roi_align(features, boxes, 7)
np.testing.assert_allclose(tf.saved_model.load(sys.argv[1]).pool(features, boxes), expected)

@tf.function(jit_compile=True)
def many(features, boxes):
    return [tf_roiops.roi_align(features, boxes + shift / 8, 7) for shift in range(48)]

for _ in range(5):
    np.testing.assert_allclose(many(features, boxes)[0], expected)
"""


@pytest.mark.extended
def test_a_late_import_runs_a_saved_model_and_dozens_of_calls_at_once(tmp_path):
    module = tf.Module()
    module.pool = tf.function(
        lambda features, boxes: tf_roiops.roi_align(features, boxes, 7),
        [tf.TensorSpec([None] * 4), tf.TensorSpec([None, 4])],
        jit_compile=True,
    )
    tf.saved_model.save(module, str(tmp_path))
    with start_python("-c", NEW_PROCESS, str(tmp_path)) as process:
        try:
            _, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0, errors
