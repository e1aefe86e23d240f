"""The ops move channels themselves: in every mode, and in tensors large enough to be streamed."""

import numpy as np
import pytest

import tf_roiops
from tests.support import cases, harness
from tests.support.framework import compiled, constant, flatten, map_structure, tf
from tests.support.marks import slow_unless
from tests.support.vectorizing import without_a_loop
from tests.support.xla import needs_xla
from tf_roiops._core import instruction_sets

VARIANTS = cases.having("with_channels")
OPS = cases.having("with_channels", cases.OPS)


@pytest.mark.parametrize(("op", "name"), [(op, name) for op in OPS for name in cases.names(op)])
def test_results_are_the_references(op, name, device):
    case = cases.get(op, name)
    dtype = harness.FLOAT_TYPES[case.seed // 3 % 4]
    harness.check(case, dtype, harness.through_channels_first(case))


@pytest.mark.parametrize("op", OPS)
def test_a_twin_gives_the_same(op, portable):
    case = cases.small(op)
    harness.check(case, function=harness.through_channels_first(case))


@needs_xla
@pytest.mark.parametrize("op", slow_unless(OPS, lambda op: op in OPS[::3]))
def test_xla_gives_the_same(op, device):
    case = cases.small(op)
    function = harness.through_channels_first(case)
    harness.check(case, function=compiled(lambda **tensors: function(**tensors)))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.tensorflow
def test_second_derivatives_are_those_of_channels_last(variant, device):
    case = cases.small(variant)
    tensors = harness.tensors_of(case)
    sources = {name: tensors[name] for name in case.given(case.linear)}

    def curvature(function):
        with tf.GradientTape() as outer:
            outer.watch(sources)
            with tf.GradientTape() as inner:
                inner.watch(sources)
                loss = tf.reduce_sum(function(**tensors) ** 2)
            slopes = inner.gradient(loss, tensors[case.map_name])
            total = tf.add_n([tf.reduce_sum(x**2) for x in flatten(slopes)])
        return outer.gradient(total, tensors[case.map_name])

    map_structure(
        harness.assert_close,
        curvature(harness.through_channels_first(case)),
        curvature(harness.function_of(case)),
    )


@pytest.mark.parametrize("op", OPS)
@pytest.mark.tensorflow
def test_vectorized_map_gives_each_turn_its_own(op, device):
    case = cases.small(op)
    tensors, function = harness.tensors_of(case), harness.through_channels_first(case)
    stacked = harness.each(lambda x: tf.stack([x, 2 * x]), tensors[case.map_name])

    def step(maps):
        with tf.GradientTape() as tape:
            tape.watch(maps)
            output = function(**tensors | {case.map_name: maps})
        return output, tape.gradient(output, maps, constant(case.grad_output))

    outputs, gradients = without_a_loop(lambda x: tf.vectorized_map(step, x), stacked)
    harness.assert_close(outputs, [case.output, 2 * case.output])
    map_structure(
        lambda got, expected: harness.assert_close(got, [expected] * 2),
        gradients,
        case.gradients[case.map_name],
    )


@pytest.mark.tensorflow
def test_an_error_gives_the_shape_that_the_caller_knows():
    options = {"output_size": 2, "data_format": "channels_first"}
    with pytest.raises(ValueError, match=r"rank 4.*channels first, features \[8, 6, 7\]"):
        tf_roiops.roi_align(tf.zeros([8, 6, 7]), tf.zeros([3, 4]), **options)
    with pytest.raises(ValueError, match="boxes") as raised:
        tf_roiops.roi_align(tf.zeros([2, 8, 6, 7]), tf.zeros([3, 7]), **options)
    assert "moved" not in str(raised.value)


def _pooled(features, **options):
    corners = np.random.default_rng(0).uniform(0, 40, (700, 2))
    boxes = np.float32(np.hstack([corners, corners + 30]))
    return tf_roiops.roi_align(features, boxes, 7, box_indices=np.arange(700) % 2, **options)


def _warped(features, **options):
    grid = np.random.default_rng(0).uniform(-1, 1, (2, 131, 129, 2))
    return tf_roiops.grid_sample(features, np.float32(grid), **options)


@pytest.mark.covers("function instruction_set", "dtype instruction_set")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("instruction_set", instruction_sets.available())
@pytest.mark.parametrize("function", [_pooled, _warped])
@pytest.mark.tensorflow
def test_large_tensors_have_the_bits_of_channels_last(function, instruction_set, dtype, cpu):
    last = tf.cast(tf.random.stateless_normal([2, 127, 133, 259], [0, 0]), dtype)
    with instruction_sets.force(instruction_set), tf.GradientTape(persistent=True) as tape:
        tape.watch(last)
        expected = function(last)
        first = function(tf.transpose(last, [0, 3, 1, 2]), data_format="channels_first")
        got = tf.transpose(first, [0, 2, 3, 1])
    assert np.array_equal(got, expected)
    with instruction_sets.force(instruction_set):
        assert np.array_equal(*(tape.gradient(x, last, expected) for x in (got, expected)))


@pytest.mark.parametrize(
    "variant",
    [x for x in VARIANTS if (case := cases.small(x)).map_name not in (None, *case.per_row)],
)
@pytest.mark.tensorflow
def test_a_few_rows_read_nothing_that_an_earlier_call_left_behind(variant, cpu):
    """Only the pixels under a few boxes are transposed, into memory that is used again."""
    case = cases.small(variant)

    def enlarged(x):  # Past the size from which freed memory is kept.
        side = int(np.sqrt(2.2e6 / x.shape[0] / x.shape[3])) + 1
        return np.pad(x, [(0, 0), (0, side), (0, side), (0, 0)], mode="wrap")

    case = case.with_maps(harness.each(enlarged, case.maps))
    function, tensors = harness.through_channels_first(case), harness.tensors_of(case)
    size = flatten(case.maps)[0].size
    tf_roiops.grid_sample(
        tf.fill([1, 2, 1, size // 2], np.nan), tf.zeros([1, 1, 2]), data_format="channels_first"
    )
    np.testing.assert_array_equal(function(**tensors), harness.output_of(case))
    harness.check(case, function=function)  # The gradient of the map is transposed in part too.
