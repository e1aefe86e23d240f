"""Pasting in ONNX and LiteRT files."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import exported
from tests.support.exported import function

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]

_PEAK = """
import re, sys, numpy as np
def resident(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
feeds = {"a": np.ones((1, 40, 28, 28), "f"), "b": np.tile(np.float32([9, 9, 700, 500]), (1, 40, 1))}
if sys.argv[1] == "export_onnx":
    import onnxruntime
    before = resident("VmRSS")
    (masks,) = onnxruntime.InferenceSession(sys.argv[2]).run(None, feeds)
else:
    from ai_edge_litert.interpreter import Interpreter
    before = resident("VmRSS")
    (masks,) = Interpreter(sys.argv[2]).get_signature_runner()(**feeds).values()
print((resident("VmHWM") - before) / masks.size)
"""


@pytest.mark.covers
@pytest.mark.parametrize("count", [40, None])
@pytest.mark.parametrize("exporter", ["export_onnx", "export_litert"])
def test_a_file_takes_under_eight_bytes_for_each_pixel(exporter, count, tmp_path):
    paste = function(
        lambda *x: tf_roiops.paste_masks(*x, (800, 1216)), [1, count, 28, 28], [1, count, 4]
    )
    getattr(tf_roiops, exporter)(paste, tmp_path / "model", check=False)
    command = [sys.executable, "-c", _PEAK, exporter, tmp_path / "model"]
    assert 1 < float(subprocess.check_output(command)) < 8


@pytest.mark.parametrize("exporter", ["export_onnx", "export_litert"])
def test_one_file_pastes_logits_and_then_no_masks(exporter, tmp_path):
    def paste(masks, boxes, image):
        return tf_roiops.paste_masks(masks, boxes, tf.shape(image), threshold=0)

    model = function(paste, [1, None, 5, 4], [1, None, 4], [None, None])
    getattr(tf_roiops, exporter)(model, tmp_path / "model")
    serve, image = exported.runner(tmp_path / "model"), np.zeros((20, 33), "f")
    masks = np.random.default_rng(0).standard_normal((1, 3, 5, 4), "f")
    masks[0, :, 2, 1] = np.nan, np.inf, -np.inf
    boxes = np.float32([[[2.2, 3.1, 30, 18], [-5, 4.3, 12.4, 25], [9.1, 9.2, 20, 15]]])
    for count in 3, 0:
        arrays = masks[:, :count], boxes[:, :count], image
        (got,) = serve(**dict(zip("abc", arrays, strict=True))).values()
        np.testing.assert_array_equal(got, model(*arrays), strict=True)
