"""`python -m tf_roiops`."""

import re
import runpy
import sys

import pytest
import tensorflow as tf

import tf_roiops
from tf_roiops import _runtime

OPS = {
    name
    for name in tf_roiops.__all__
    if getattr(getattr(tf_roiops, name), "__module__", "").startswith("tf_roiops._ops.")
}


@pytest.fixture
def self_check(monkeypatch, capsys):
    def run():
        monkeypatch.setattr(sys, "argv", ["tf_roiops"])
        with pytest.raises(SystemExit) as stop:
            runpy.run_module("tf_roiops", run_name="__main__")
        return stop.value.code, capsys.readouterr().out

    return run


@pytest.mark.parametrize("instruction_set", _runtime.instruction_sets())
def test_it_describes_the_installation_and_passes_every_op(self_check, instruction_set):
    with _runtime.force_instruction_set(instruction_set):
        status, report = self_check()
    assert status == 0, report
    assert set(re.findall(r"(\w+) +ok", report)) == OPS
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
    monkeypatch.setattr(tf_roiops, "roi_pool", lambda *arguments: spoil(sound(*arguments)))
    status, report = self_check()
    assert status == 1
    assert re.search(rf"  roi_pool +FAILED: .*{complaint}", report)
    assert set(re.findall(r"(\w+) +ok", report)) == OPS - {"roi_pool"}
