"""What earlier versions stored still opens, with the same results. See make_fixtures.py."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tf_roiops
from tests.export.make_fixtures import FIXTURES, op_definitions
from tests.support import harness
from tf_roiops._tensorflow import library

VERSIONS = sorted(path.parent for path in FIXTURES.glob("*/ops.pbtxt"))

pytestmark = pytest.mark.usefixtures("cpu")
each_version = pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)


def assert_same(outputs, expected):
    assert outputs.keys() == expected.keys()
    for name, output in outputs.items():
        harness.assert_close(output, expected[name], name)


@pytest.mark.covers
@each_version
@pytest.mark.parametrize("xla", [False, True][: 1 + library.XLA_AVAILABLE])
def test_a_saved_model_gives_the_same_outputs_and_gradients(folder, xla):
    loaded = tf.saved_model.load(str(folder / "saved_model"))
    run = tf.function(lambda: loaded.run(), jit_compile=xla, autograph=False)
    assert_same(run(), dict(np.load(folder / "saved_model.npz")))


def test_the_fixtures_use_every_op_and_layer():
    models = [
        SavedModel.FromString((x / "saved_model/saved_model.pb").read_bytes()) for x in VERSIONS
    ]
    functions = [f for model in models for f in model.meta_graphs[0].graph_def.library.function]
    used = {node.op for function in functions for node in function.node_def}
    assert used >= {op.name for op in op_definitions().op}
    outputs = {name for folder in VERSIONS for name in np.load(folder / "layers.npz")}
    assert outputs >= set(tf_roiops.layers.__all__)


def breaks(old, new):
    """Yields each way in which a node written under the `old` definition would change or fail."""
    if (old.input_arg, old.output_arg) != (new.input_arg, new.output_arg):
        yield "inputs or outputs changed"
    attributes = {attribute.name: attribute for attribute in new.attr}
    for before in old.attr:
        after = attributes.pop(before.name, None)
        if after is None or after.type != before.type:
            yield f"{before.name} is gone or has another type"
            continue
        # SavedModels leave out attributes that have their default value.
        if before.HasField("default_value") and after.default_value != before.default_value:
            yield f"{before.name} has another default"
        was, now = (
            {*a.allowed_values.list.s, *a.allowed_values.list.type} for a in (before, after)
        )
        if (now and not (was and was <= now)) or after.minimum > before.minimum:
            yield f"{before.name} allows less"
    yield from (
        f"{name} is new and has no default"
        for name, attribute in attributes.items()
        if not attribute.HasField("default_value")
    )


@each_version
def test_op_definitions_change_only_compatibly(folder):
    current = {op.name: op for op in op_definitions().op}
    for old in text_format.Parse((folder / "ops.pbtxt").read_text(), op_def_pb2.OpList()).op:
        assert list(breaks(old, current[old.name])) == [], old.name


@pytest.mark.parametrize(
    ("change", "compatible"),
    [
        (lambda op, mode: op.attr.add(name="new", type="int", default_value={"i": 0}), True),
        (lambda op, mode: mode.allowed_values.list.s.append(b"min"), True),
        (lambda op, mode: op.attr.add(name="new", type="int"), False),
        (lambda op, mode: op.input_arg.pop(), False),
        (lambda op, mode: op.attr.remove(mode), False),
        (lambda op, mode: mode.allowed_values.list.s.pop(), False),
        (lambda op, mode: setattr(mode.default_value, "s", b"max"), False),
    ],
)
def test_the_check_tells_compatible_changes_from_others(change, compatible):
    old, new = (
        next(op for op in op_definitions().op if op.name == "RoiopsRoiAlign") for _ in range(2)
    )
    change(new, next(attribute for attribute in new.attr if attribute.name == "mode"))
    assert (list(breaks(old, new)) == []) == compatible
