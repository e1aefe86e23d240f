"""Every layer by each route out of TensorFlow, with unknown sizes."""

import os

import keras
import pytest

import tf_roiops
from tests.support import harness, models

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cpu")]


def in_onnx_runtime(path):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    names = [x.name for x in session.get_inputs()]
    return lambda arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


def by_export_onnx(model, path):
    tf_roiops.export_onnx(model, path)
    return in_onnx_runtime(path)


def by_keras(model, path):
    model(models.inputs(channels=4))
    model.export(str(path), format="onnx", verbose=False)
    return in_onnx_runtime(path)


def by_export_litert(model, path):
    from ai_edge_litert.interpreter import Interpreter

    tf_roiops.export_litert(model, path)
    run = Interpreter(str(path)).get_signature_runner()
    return lambda arrays: run(images=arrays[0], boxes=arrays[1])["output_0"]


@pytest.mark.parametrize("route", [by_export_onnx, by_keras, by_export_litert])
@pytest.mark.parametrize("layer", tf_roiops.layers.__all__)
def test_a_layer_gives_the_same_results(layer, route, tmp_path):
    whole = models.every_layer()
    model = keras.Model(whole.inputs, whole.output[layer])
    run = route(model, tmp_path / "model.onnx")
    for arrays in models.inputs(channels=4), models.inputs(1, (14, 8), 5, channels=4):
        harness.assert_close(run(arrays), model(arrays))
