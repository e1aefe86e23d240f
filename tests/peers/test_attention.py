"""Deformable attention against transformers' module, and inside keras-hub's D-FINE."""

import os
import subprocess
import sys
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


@pytest.mark.extended
def test_d_fine_detects_the_same_with_our_function(tmp_path):
    # Apart from the environment, since keras-hub 0.32 fails to import under Keras 3.16.
    needs = (
        "keras==3.15.* keras-hub==0.32.* kagglehub kagglesdk regex sentencepiece tokenizers tqdm"
    )
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path]
    subprocess.run([*pip, *needs.split()], check=True)
    # Without AVX-512, oneDNN takes seconds for each image.
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "TF_ENABLE_ONEDNN_OPTS": "0"}
    script = [sys.executable, "-m", "tests.peers.attention.d_fine", "320", "1"]
    subprocess.run(script, check=True, env=environment, cwd=Path(__file__).parents[2])
