"""Resizing in ONNX and LiteRT files. Each file has many outputs, since exporting takes seconds."""

import collections
import itertools

import keras
import numpy as np
import pytest

import tf_roiops
from tests.resizing.cases import RULES
from tests.support import exported, harness
from tf_roiops import interpolate

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]
EXPORTERS = pytest.mark.parametrize("export", [tf_roiops.export_onnx, tf_roiops.export_litert])
NEAREST = ("nearest", "nearest-exact")


def kinds_of_node(path):
    import onnx
    from ai_edge_litert.interpreter import Interpreter

    if path.read_bytes()[4:8] == b"TFL3":
        return collections.Counter(x["op_name"] for x in Interpreter(str(path))._get_ops_details())
    return collections.Counter(x.op_type for x in onnx.load(path).graph.node)


def assert_same(export, path, resize, shape, sizes):
    """Exports a function of one map, and compares each of its outputs on maps of these sizes."""
    export(exported.function(resize, shape), path, check=False)
    run = exported.runner(path)
    for size in sizes:
        maps = np.random.default_rng(0).standard_normal(size, np.float32)
        expected, got = resize(maps), run(a=maps)
        for name in expected:
            harness.assert_close(got[name], expected[name], f"{name} of {size}")


@EXPORTERS
def test_every_rule_at_fixed_sizes(export, tmp_path):
    targets = {"size": (37, 1)}, {"size": (9, 50)}, {"scale_factor": (0.7, 1.04)}

    def resize(maps):
        choices = enumerate(itertools.product(RULES.values(), targets))
        return {f"y{i}": interpolate(maps, **rule, **target) for i, (rule, target) in choices}

    assert_same(export, tmp_path / "model", resize, (2, 20, 23, 3), [(2, 20, 23, 3)])


@EXPORTERS
def test_the_nearest_modes_break_ties_as_we_do_at_many_sizes(export, tmp_path):
    def at_fixed_sizes(maps):
        choices = enumerate(itertools.product(NEAREST, range(1, 130, 8)))
        return {f"y{i}": interpolate(maps, (n, n + 1), mode=mode) for i, (mode, n) in choices}

    def at_any_size(maps):
        targets = {"size": (82, 6)}, {"scale_factor": (2, 0.5)}, {"scale_factor": (3, 0.7)}
        choices = enumerate(itertools.product(NEAREST, targets))
        return {f"y{i}": interpolate(maps, mode=mode, **target) for i, (mode, target) in choices}

    assert_same(export, tmp_path / "fixed", at_fixed_sizes, (1, 14, 82, 1), [(1, 14, 82, 1)])
    sizes = [(1, n, 131 - n, 1) for n in range(1, 130)]
    assert_same(export, tmp_path / "any", at_any_size, (1, None, None, 1), sizes)


@pytest.mark.parametrize(
    ("export", "expected"),
    [
        (tf_roiops.export_onnx, {"Resize": 3, "Gather": 0}),
        (
            tf_roiops.export_litert,
            {"RESIZE_BILINEAR": 2, "RESIZE_NEAREST_NEIGHBOR": 1, "GATHER": 0},
        ),
    ],
)
def test_the_common_calls_are_one_operator_each(export, expected, tmp_path):
    def resize(maps):
        doubled = interpolate(maps, scale_factor=2, mode="nearest")
        return {"y": interpolate(interpolate(doubled, (9, 7)), (12, 20), align_corners=True)}

    assert_same(export, tmp_path / "model", resize, (1, 6, 5, 4), [(1, 6, 5, 4)])
    kinds = kinds_of_node(tmp_path / "model")
    assert {kind: kinds[kind] for kind in expected} == expected


def test_a_segmenter_that_reads_bytes_is_quantised(tmp_path):
    keras.utils.set_random_seed(0)
    frames = keras.Input((48, 64, 3), batch_size=1, dtype="uint8")
    maps = tf_roiops.layers.Interpolate((16, 24), antialias=True)(frames) / 255
    for options in {"mode": "nearest"}, {"mode": "bicubic"}, {}:
        maps = keras.layers.Conv2D(16, 3, 2, padding="same", activation="relu")(maps)
        maps = tf_roiops.layers.Interpolate(scale_factor=2, **options)(maps)
    typical = [np.random.default_rng(i).integers(0, 256, frames.shape, "uint8") for i in range(8)]
    model = keras.Model(frames, maps)
    errors = tf_roiops.export_litert(model, tmp_path / "model", representative_dataset=typical)
    assert 0 < max(errors.values()) < 0.1
