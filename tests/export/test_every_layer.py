"""Every layer by each route out of TensorFlow, with fixed and with unknown sizes."""

import functools
import os

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import harness, models

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]

SAMPLES = models.inputs(channels=4), models.inputs(1, (14, 8), 5, channels=4)


def in_onnx_runtime(path):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    names = [x.name for x in session.get_inputs()]
    return lambda arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


def by_export_onnx(model, specs, samples, path):
    tf_roiops.export_onnx(model, path, input_signature=[specs])
    return in_onnx_runtime(path)


def by_keras(model, specs, samples, path):
    model(samples[0])
    model.export(str(path), format="onnx", input_signature=[specs], verbose=False)
    return in_onnx_runtime(path)


def by_export_litert(model, specs, samples, path, quantization=None):
    from ai_edge_litert.interpreter import Interpreter

    options = {"representative_dataset": samples} if quantization == "int8" else {}
    tf_roiops.export_litert(
        model, path, input_signature=[specs], quantization=quantization, **options
    )
    run = Interpreter(str(path)).get_signature_runner()
    return lambda arrays: run(images=arrays[0], boxes=arrays[1])["output_0"]


# Each with its largest error, as a share of the output's range.
ROUTES = {
    "onnx": (by_export_onnx, None),
    "keras": (by_keras, None),
    "litert": (by_export_litert, None),
    **{
        name: (functools.partial(by_export_litert, quantization=name), error)
        for name, error in [("float16", 0.002), ("weights", 0.02), ("int8", 0.05)]
    },
}


@functools.cache
def every_layer():
    return models.every_layer()


@pytest.mark.covers("layer", "route sizes")
@pytest.mark.parametrize("sizes", ["fixed", "unknown"])
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("layer", tf_roiops.layers.__all__)
def test_a_layer_gives_the_same_results(layer, route, sizes, tmp_path):
    whole = every_layer()
    model = keras.Model(whole.inputs, whole.output[layer])
    samples = SAMPLES[: 1 + (sizes == "unknown")]
    shapes = [x.shape for x in (samples[0] if sizes == "fixed" else model.inputs)]
    specs = [tf.TensorSpec(n, name=x.name) for n, x in zip(shapes, model.inputs, strict=True)]
    export, error = ROUTES[route]
    run = export(model, specs, samples, tmp_path / "model.onnx")
    for arrays in samples:
        expected = model(arrays).numpy()
        if error is None:
            harness.assert_close(run(arrays), expected)
        else:
            np.testing.assert_allclose(run(arrays), expected, atol=error * np.ptp(expected))
