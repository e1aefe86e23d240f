"""Runs the examples in the package's docstrings."""

import doctest
import importlib
import pkgutil

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases

MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(tf_roiops.__path__, "tf_roiops.")
    # The native libraries look like modules, and runpy objects if __main__ has been imported.
    if not module.name.startswith(("tf_roiops.lib", "tf_roiops.__main__"))
    and module.name != "tf_roiops._core.onnx.handlers"  # It needs tf2onnx.
]
EXAMPLES = [
    test
    for module in (tf_roiops, *MODULES)
    for test in doctest.DocTestFinder().find(
        module, extraglobs={"np": np, "tf": tf, "tf_roiops": tf_roiops}
    )
    if test.examples
]


def test_every_op_has_an_example():
    assert {test.name.rpartition(".")[2] for test in EXAMPLES} >= set(cases.OPS)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda test: test.name)
def test_the_example_prints_what_it_shows(example):
    report = []
    assert not doctest.DocTestRunner().run(example, out=report.append).failed, "".join(report)
