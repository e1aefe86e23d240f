"""Deformable attention against transformers' module."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests.support import harness
from tf_roiops import layers, porting

pytestmark = pytest.mark.usefixtures("cpu")


@pytest.mark.parametrize("references", ["points", "boxes"])
def test_the_layer_is_transformers_module(references):
    theirs = dict(np.load(Path(__file__).parent / "attention" / f"{references}.npz"))
    inputs = {name: tf.constant(theirs[name]) for name in ("query", "value", "reference_points")}
    layer = layers.DeformAttention(num_heads=2, num_levels=3, num_points=2, dtype="float64")
    layer.build(inputs["query"].shape, inputs["value"].shape)
    layer.set_weights(porting.deform_attention_weights(theirs))
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        output = layer(**inputs, **{name: theirs[name] for name in ("level_shapes", "value_mask")})
    harness.assert_close(output, theirs["output"])
    of_inputs, of_weights = tape.gradient(output, (inputs, layer.weights), output)
    for name, got in of_inputs.items():
        harness.assert_close(tf.convert_to_tensor(got), theirs[f"grad.{name}"], name)
    for got, wanted in zip(
        of_weights, porting.deform_attention_weights(theirs, "grad"), strict=True
    ):
        harness.assert_close(got, wanted)
