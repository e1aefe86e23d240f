"""What correlation promises: its order of outputs, its edges, and its errors."""

import contextlib
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.correlation.cases import UNUSUAL, assert_equal_where_finite, drawn, spoiled
from tests.support import harness
from tests.support.mistakes import assert_refused_by_the_kernel, assert_refused_early
from tf_roiops import correlation
from tf_roiops._core import instruction_sets
from tf_roiops.layers import Correlation

ONES = tf.ones([1, 4, 5, 6])
# The twin stands beside each set of native kernels.
KERNELS = [*instruction_sets.available(), "portable"]


def running(kernels):
    return tf_roiops.portable() if kernels == "portable" else instruction_sets.force(kernels)


def test_a_moved_pixel_shows_at_its_displacement(device):
    first, second = np.zeros((2, 1, 9, 9, 4), "float32")
    first[0, 4, 4], second[0, 2, 8] = [1, 2, 3, 4], [5, 6, 7, 8]  # Two pixels up and four right.
    volume = correlation(first, second, (1, 2), dilation=2, groups=2).numpy()
    expected = np.zeros((1, 9, 9, 2, 3, 5))
    expected[0, 4, 4, :, 0, 4] = (5 + 12) / 2, (21 + 32) / 2
    np.testing.assert_array_equal(volume, expected.reshape(1, 9, 9, 30))


def test_a_stereo_search_has_the_largest_disparity_first(device):
    right = tf.reshape([1.0, 2, 3, 4], [1, 1, 4, 1])
    volume = correlation(tf.ones_like(right), right, (0, (2, 0)), reduction="SUM")
    assert volume[0, 0].numpy().tolist() == [[0, 0, 1], [0, 1, 2], [1, 2, 3], [2, 3, 4]]


@pytest.mark.parametrize("radius", [np.int64(1), [1, 1], np.ones((2, 2), int), (1, [1, 1])])
def test_a_radius_may_be_spelled_in_any_form(radius):
    assert correlation(ONES, ONES, radius).shape == (1, 4, 5, 9)


@pytest.mark.parametrize("instruction_set", instruction_sets.available())
@pytest.mark.parametrize("title", UNUSUAL)
def test_unusual_windows_and_maps_match_the_reference(title, instruction_set, device):
    with instruction_sets.force(instruction_set):
        for dtype in "float32", "bfloat16", "float64":
            harness.check(UNUSUAL[title], dtype)


@pytest.mark.parametrize("unknown_sizes", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "title", ["a dilation beyond the map", "one pixel", "no channels", "no rows", "no images"]
)
def test_the_twin_takes_them_too(title, unknown_sizes, portable):
    function = harness.function_of(UNUSUAL[title])
    wrap = harness.with_unknown_sizes if unknown_sizes else lambda same: same
    harness.check(UNUSUAL[title], function=wrap(function))


@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["features1", "features2", "grad"])
def test_a_value_that_is_not_finite_reaches_just_the_pairs_that_hold_it(
    name, poison, kernels, device
):
    case = spoiled(name, poison)
    with running(kernels):
        output, gradients = harness.run_case(case, grad_output=case.grad_output)
    with np.errstate(invalid="ignore"):
        expected = [case.output, *case.gradients.values()]
    assert not all(np.isfinite(x).all() for x in expected)
    for got, wanted in zip([output, *gradients.values()], expected, strict=True):
        assert_equal_where_finite(got, wanted)


def test_a_streamed_output_matches_the_reference(device):
    case = drawn((1, 23, 131, 30), (0, (46, 0)), groups=15)
    assert case.output.size * 4 > 8 << 20
    harness.assert_close(harness.output_of(case), case.output)


def test_a_mean_in_float16_is_finite_where_the_sum_is_not(device):
    large = tf.fill([1, 1, 1, 512], tf.constant(200, tf.float16))
    assert correlation(large, large, 0).numpy().item() == 40000


def test_one_map_given_twice_gets_both_gradients(device):
    case = drawn((1, 4, 5, 3), 1)
    case = case.replace(features2=case.maps)
    _, gradients = harness.run(
        lambda x: correlation(x, x, 1), {"x": tf.constant(case.maps)}, ["x"], case.grad_output
    )
    harness.assert_close(gradients["x"], sum(case.gradients.values()))


def test_the_second_map_takes_the_type_of_the_first():
    assert correlation(tf.cast(ONES, tf.float16), ONES, 1).dtype == tf.float16


@pytest.mark.parametrize(
    ("shape", "groups", "message"),
    [
        ((1, 4, 4, 6), 1, r"features2 .*\[1, 4, 5, 6\] \(that of features1\), got \[1, 4, 4, 6\]"),
        ((2, 4, 5, 6), 1, r"features2 .*\[1, 4, 5, 6\] \(that of features1\), got \[2, 4, 5, 6\]"),
        ((1, 4, 5, 1), 1, r"features2 .*\[1, 4, 5, 6\] \(that of features1\), got \[1, 4, 5, 1\]"),
        ((1, 4, 5, 6), 4, "6 channels, which is not a multiple of groups=4"),
    ],
)
def test_shapes_that_do_not_fit_are_both_named(shape, groups, message):
    function = functools.partial(correlation, radius=0, groups=groups)
    tensors = {"features1": ONES, "features2": tf.ones(shape)}
    assert_refused_early(function, tensors, message)
    assert_refused_by_the_kernel(function, tensors, message)
    with tf_roiops.portable():
        assert_refused_early(function, tensors, message)
        assert_refused_by_the_kernel(function, tensors, "features2 must have shape|groups=4")


def test_a_map_in_the_other_layout_is_told_the_cure():
    with pytest.raises(ValueError, match=r"channels of features2 seem not to be where data_format"):
        correlation(ONES, tf.transpose(ONES, [0, 3, 1, 2]), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radius": 1025}, "radius must be .* from 0 to 1024"),
        ({"radius": (0, (-1, 2))}, "radius must be .* from 0 to 1024"),
        ({"radius": 1.5}, "radius must be an integer"),
        ({"radius": (1, 2, 3)}, r"radius must be .*\(\(up, down\), \(left, right\)\)"),
        ({"radius": (1, (2, 3, 4))}, r"radius must be .*\(\(up, down\), \(left, right\)\)"),
        ({"dilation": 0}, "dilation must be .* from 1 to 65536"),
        ({"groups": 0}, "groups must be .* from 1"),
        ({"radius": 1024, "groups": 256}, "at most 1073741824, got 256 x 2049 x 2049"),
        ({"reduction": "max"}, "reduction must be one of 'mean', 'sum'"),
    ],
)
def test_a_bad_option_is_refused_by_the_function_and_by_the_layers_constructor(options, message):
    for make in functools.partial(correlation, ONES, ONES), Correlation:
        with pytest.raises(harness.MISTAKE, match=message):
            make(**{"radius": 1} | options)


def test_the_twin_refuses_a_window_that_would_make_a_huge_graph(portable):
    with pytest.raises(ValueError, match="at most 4096 displacements, but radius gives 65 x 65"):
        correlation(ONES, ONES, 32)


def test_a_functional_model_is_sent_to_the_layer():
    with pytest.raises(TypeError, match=r"layers\.Correlation"):
        correlation(keras.Input((4, 4, 2)), keras.Input((4, 4, 2)), 1)


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_the_layer_gives_the_functions_result_after_a_keras_file(policy, tmp_path):
    case = drawn((2, 5, 6, 4), (1, (2, 0)), dilation=(2, 1), groups=2, reduction="sum")
    maps = [keras.Input((None, None, 4)) for _ in range(2)]
    model = keras.Model(maps, Correlation(**case.options, dtype=policy)(*maps))
    assert model.output_shape == (None, None, None, 18)
    model.save(tmp_path / "model.keras")
    output = keras.saving.load_model(tmp_path / "model.keras")(list(case.arrays.values()))
    assert output.dtype == policy.removeprefix("mixed_")
    harness.assert_close(output, case.output)


@pytest.mark.parametrize("twin", [False, True])
def test_a_map_of_unknown_rank_is_taken(twin):
    case = drawn((1, 3, 4, 2), (0, 1))
    tensors = harness.tensors_of(case)
    with tf_roiops.portable() if twin else contextlib.nullcontext():
        traced = harness.trace(harness.function_of(case), tensors, lambda *_: None)
    assert traced.output_shapes.as_list() == [None, None, None, 3]
    harness.assert_close(traced(**tensors), case.output)
