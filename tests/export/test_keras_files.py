"""A `.keras` file of any release opens under either back end. See make_fixtures.py."""

from pathlib import Path

import keras
import numpy as np
import pytest

from tests.support import harness, models

FIXTURES = Path(__file__).parents[1] / "fixtures"
# The one in `from_jax` was written under JAX, and the others under TensorFlow.
FOLDERS = sorted(path.parent for path in FIXTURES.glob("*/layers.keras"))

pytestmark = pytest.mark.usefixtures("cpu")


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_keras_file_gives_the_same_outputs(folder):
    arrays = dict(np.load(folder / "layers.npz"))
    inputs = [arrays.pop("images"), arrays.pop("boxes")]
    outputs = keras.saving.load_model(folder / "layers.keras").predict_on_batch(inputs)
    assert outputs.keys() == arrays.keys()
    for name, output in outputs.items():
        harness.assert_close(output, arrays[name], name)


def test_every_layer_is_built_with_the_shapes_that_it_then_gives():
    model = models.every_layer()
    for name, output in model.predict_on_batch(models.inputs(channels=4)).items():
        built = model.output[name]
        assert built.dtype == output.dtype.name, name
        assert all(a in (None, b) for a, b in zip(built.shape, output.shape, strict=True)), name
