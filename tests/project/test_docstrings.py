"""Runs the examples in the package's docstrings."""

import doctest
import importlib
import inspect
import pkgutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.project.public import public_objects

MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(tf_roiops.__path__, "tf_roiops.")
    # The native libraries look like modules, and runpy objects if __main__ has been imported.
    if not module.name.startswith(("tf_roiops.lib", "tf_roiops.__main__", "tf_roiops._jax"))
    and module.name != "tf_roiops._tensorflow.onnx.handlers"  # It needs tf2onnx.
]
EXAMPLES = [
    test
    for module in (tf_roiops, *MODULES)
    for test in doctest.DocTestFinder().find(
        module, extraglobs={"keras": keras, "np": np, "tf": tf, "tf_roiops": tf_roiops}
    )
    if test.examples
]


@pytest.mark.parametrize("name", public_objects())
def test_a_public_name_documents_every_argument_and_has_an_example(name):
    target = public_objects()[name]
    assert target.__name__ in {test.name.rpartition(".")[2] for test in EXAMPLES}
    function = target.__init__ if inspect.isclass(target) else target
    for argument in inspect.signature(function).parameters.keys() - {"self"}:
        assert f"{argument}: " in target.__doc__


def as_parameter(example):
    needs_converter = ".export_" in example.name
    return pytest.param(example, id=example.name, marks=[pytest.mark.extended] * needs_converter)


@pytest.mark.parametrize("example", [as_parameter(example) for example in EXAMPLES])
def test_the_example_prints_what_it_shows(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = []
    assert not doctest.DocTestRunner().run(example, out=report.append).failed, "".join(report)
