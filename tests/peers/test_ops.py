"""Replays what other libraries computed. ops/record.py made the recordings."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import cases, harness
from tests.support.framework import map_structure


def load(peer):
    with np.load(Path(__file__).parent / "ops" / f"{peer}.npz") as file:
        stored = dict(file)
    for number, call in enumerate(json.loads(stored["index"].item())["calls"]):
        arrays = {}
        for key in sorted(key for key in stored if key.startswith(f"{number}/")):
            name = key.partition("/")[2]
            if name[-1].isdigit():  # one map of a pyramid
                arrays.setdefault(name[:-2], []).append(stored[key])
            else:
                arrays[name] = stored[key]
        inputs = {k: x for k, x in arrays.items() if k != "output" and not k.startswith("grad_")}
        case = cases.of(call["op"], inputs, call["options"])
        yield pytest.param(case, arrays, id=f"{peer}-{number}-{case.op}")


pytestmark = pytest.mark.parametrize(
    ("case", "recorded"), [*load("torchvision"), *load("mxnet"), *load("openvino")]
)


def assert_matches(output, gradients, recorded):
    harness.assert_close(np.float32(output), recorded["output"], "output")
    if "grad_output" in recorded:
        for name, gradient in gradients.items():
            got = harness.each(np.float32, gradient)
            map_structure(harness.assert_close, got, recorded[f"grad_{name}"])


def test_the_op_agrees_with_its_peer(case, recorded, device):
    assert_matches(*harness.run_case(case, grad_output=recorded.get("grad_output")), recorded)


def test_the_reference_agrees_with_the_peer(case, recorded):
    output, backward = getattr(case.reference, case.op)(**case.arrays, **case.options)
    assert_matches(output, backward(recorded.get("grad_output", output)), recorded)
