"""`python -m tf_roiops`."""

import dataclasses
import re
import runpy
import sys

import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases
from tf_roiops._boxes import pooling
from tf_roiops._core import instruction_sets, known_values
from tf_roiops._tensorflow import library

OPS = set(cases.OPS)


def test_every_public_op_has_cases():
    modules = {
        name: getattr(getattr(tf_roiops, name), "__module__", "") for name in tf_roiops.__all__
    }
    upright = "box_iou", "encode_boxes", "decode_boxes", "take_rows"
    rotated = "enclosing_rotated_box", "rotated_box_corners"
    for made_of_stock_ops in "affine_grid", *upright, *rotated:
        del modules[made_of_stock_ops]
    assert {name for name, module in modules.items() if module and "_tens" not in module} == OPS


@pytest.fixture
def self_check(monkeypatch, capsys):
    def run(xla=False):
        monkeypatch.setattr(library, "XLA_AVAILABLE", xla and library.XLA_AVAILABLE)
        monkeypatch.setattr(sys, "argv", ["tf_roiops"])
        with pytest.raises(SystemExit) as stop:
            runpy.run_module("tf_roiops", run_name="__main__")
        return stop.value.code, capsys.readouterr().out

    return run


@pytest.mark.parametrize("instruction_set", instruction_sets.available())
def test_it_describes_the_installation_and_passes_every_op(self_check, instruction_set, caplog):
    with instruction_sets.force(instruction_set):
        status, report = self_check(xla=True)
    assert status == 0, report
    assert "retracing" not in caplog.text
    assert set(re.findall(r"(\w+) +ok", report)) == OPS
    assert ("on CPU:0, under XLA" in report) == library.XLA_AVAILABLE
    assert re.search(rf"Instruction set +{instruction_set} ", report)
    assert all(fact in report for fact in (tf_roiops.__version__, tf.__version__, "CPU:0"))


@pytest.mark.parametrize(
    "spoil, complaint",
    [
        (lambda pooled: pooled + 1, "the output is 7 at 0, expected 6"),
        (lambda pooled: pooled * float("nan"), "the output is nan"),
        (tf.stop_gradient, "the gradient of features is 0 at 6, expected 1"),
        (lambda pooled: tf.debugging.check_numerics(pooled / 0, "broken kernel"), "broken kernel"),
    ],
)
def test_a_broken_op_is_named_and_fails_the_run(self_check, monkeypatch, spoil, complaint):
    sound = tf_roiops.roi_pool
    monkeypatch.setattr(pooling, "roi_pool", lambda *arguments: spoil(sound(*arguments)))
    status, report = self_check()
    assert status == 1
    assert re.search(rf"  roi_pool +FAILED: .*{complaint}", report)
    assert set(re.findall(r"(\w+) +ok", report)) == OPS - {"roi_pool"}


@pytest.mark.parametrize(
    ("with_cuda", "visible", "advice"),
    [
        (False, "0", "built for CPUs only"),
        (True, "", "CUDA_VISIBLE_DEVICES is ''"),
        (True, "0", r"pip install 'tensorflow\[and-cuda\]==2"),
    ],
)
def test_a_card_that_goes_unused_is_explained(
    self_check, monkeypatch, tmp_path, with_cuda, visible, advice
):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Tesla T4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: with_cuda)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    assert re.search(f"does not use this machine's Tesla T4: .*{advice}", self_check()[1])


def test_a_fault_of_tensorflows_own_is_not_put_down_to_us(self_check, monkeypatch):
    def broken(x):
        raise tf.errors.InternalError(None, None, "no kernel image is available")

    stock = known_values.STOCK_OPS
    monkeypatch.setattr(known_values, "STOCK_OPS", dataclasses.replace(stock, run=broken))
    status, report = self_check()
    assert status == 1 and "FAILED" not in report
    assert re.search("TensorFlow's own ops fail here.*no kernel image", report)
