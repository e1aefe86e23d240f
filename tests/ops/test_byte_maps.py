"""Maps of uint8 and bool are read as they are, and give what their float32 copies give."""

import keras
import numpy as np
import pytest

import tf_roiops
from tests.support import cases, harness
from tests.support.framework import compiled, stack, tf, vectorized
from tests.support.standalone import calls, checks
from tests.support.xla import needs_xla
from tf_roiops._core import instruction_sets

VARIANTS = cases.having("reads_bytes")
OPS = cases.having("reads_bytes", cases.OPS)
NAMED = [(op, name) for op in OPS for name in cases.names(op)]
each_type = pytest.mark.parametrize("dtype", ["uint8", "bool"])


def assert_as_from_floats(case, dtype="uint8", function=None):
    case, function = case.with_bytes(dtype), function or harness.function_of(case)
    got = function(**harness.tensors_of(case, dtype))
    np.testing.assert_array_equal(got, function(**harness.tensors_of(case)), strict=True)


@pytest.mark.covers("op name", "op instruction_set", "name instruction_set")
@pytest.mark.parametrize(("op", "name"), NAMED)
@pytest.mark.parametrize("instruction_set", instruction_sets.available())
@pytest.mark.tensorflow
def test_each_instruction_set_gives_the_bits_that_floats_give(instruction_set, op, name, cpu):
    with instruction_sets.force(instruction_set):
        assert_as_from_floats(cases.get(op, name))


@each_type
@pytest.mark.parametrize("variant", VARIANTS)
def test_either_type_is_read_in_either_format(variant, dtype, device):
    case = cases.get(variant, "small1")
    assert_as_from_floats(case, dtype)
    assert_as_from_floats(case, dtype, harness.through_channels_first(case))


@pytest.mark.parametrize("op", OPS)
@pytest.mark.tensorflow
def test_the_map_is_never_cast(op):
    case = cases.small(op).with_bytes()
    graph = harness.trace(harness.function_of(case), harness.tensors_of(case, "uint8")).graph
    readers = {x.type for x in graph.get_operations() if tf.uint8 in (y.dtype for y in x.inputs)}
    assert readers == {case.raw_op + "Bytes"}


@needs_xla
@pytest.mark.covers()
@each_type
@pytest.mark.parametrize("op", ["roi_align", "grid_sample"])
def test_xla_reads_them(op, dtype, device):
    case = cases.small(op).with_bytes(dtype)
    got = compiled(harness.function_of(case))(**harness.tensors_of(case, dtype))
    harness.assert_close(got, harness.output_of(case))


@each_type
@pytest.mark.parametrize("op", OPS)
def test_a_twin_reads_them(op, dtype, portable):
    assert_as_from_floats(cases.small(op), dtype)


@pytest.mark.parametrize("op", ["multilevel_roi_align", "dense_image_warp"])
def test_vectorized_map_needs_no_loop(op, device):
    case = cases.small(op).with_bytes()
    tensors, function = harness.tensors_of(case, "uint8"), harness.function_of(case)
    stacked = harness.each(lambda x: stack([x, x]), tensors[case.map_name])
    outputs = vectorized(lambda x: function(**tensors | {case.map_name: x}), stacked)
    harness.assert_close(outputs, [harness.output_of(case)] * 2)


def test_a_pyramid_may_mix_bytes_and_floats():
    pyramid = [np.full((1, 8, 8, 1), 3, np.uint8), np.full((1, 4, 4, 1), 5, np.float32)]
    pooled = tf_roiops.multilevel_roi_align(
        pyramid, [[1, 1, 4, 4]] * 2, 1, spatial_scales=[1, 0.5], levels=[0, 1]
    )
    np.testing.assert_allclose(np.ravel(pooled), [3, 5])


@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16", "float64"])
def test_layers_give_their_compute_type(policy):
    frame = np.arange(48, dtype=np.uint8).reshape(1, 4, 4, 3)
    for layer, where in [
        (tf_roiops.layers.RoIAlign(1, dtype=policy), [[[1.0, 1, 2, 2]]]),
        (tf_roiops.layers.GridSample(coordinates="pixels", dtype=policy), [[[1.0, 1]]]),
    ]:
        inputs = [keras.Input((4, 4, 3), dtype="uint8"), keras.Input(np.shape(where)[1:])]
        output = keras.Model(inputs, layer(*inputs))([frame, np.float32(where)])
        assert output.dtype == layer.compute_dtype
        np.testing.assert_array_equal(np.ravel(output), frame[0, 1, 1])


@pytest.mark.extended
@pytest.mark.parametrize("name", ["small0", "small2", "small4"])
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.tensorflow
def test_both_back_ends_stay_within_the_map(variant, name, runner):
    case = cases.get(variant, name).with_bytes()
    case = case.with_maps(harness.each(np.float32, case.maps))
    for run in runner.cpu, runner.cuda:
        checks.assert_close(*run(calls.forward(case).on_bytes()), case.output)
