"""What the two convolution ops accept, and what they make of odd but valid input."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.convolution.cases import CONV_OPS
from tests.support import cases, harness
from tests.support.harness import assert_all_zero

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture(params=CONV_OPS)
def case(request):
    """A 3x2 kernel with "SAME" padding, a mask and several offset groups."""
    return cases.small(request.param)


def sliced(case, index, names=("features", "offsets", "mask")):
    return case.replace(**{name: case.arrays[name][index] for name in names})


def with_offset(case, index, value):
    offsets = case.arrays["offsets"].copy()
    offsets[index] = value
    return case.replace(offsets=offsets)


@pytest.mark.parametrize("name", ["small0", "small2", "small3", "small4"])
@pytest.mark.parametrize("op", CONV_OPS)
def test_a_graph_may_know_no_size_at_all(op, name):
    case = cases.get(op, name)
    harness.check(case, function=harness.with_unknown_sizes(harness.function_of(case)))


def test_channels_first_works_with_every_size_unknown(case):
    function = harness.through_channels_first(case, wrap=harness.with_unknown_sizes)
    harness.check(case, function=function)


def test_numpy_arrays_serve_as_well_as_tensors(case):
    harness.assert_close(harness.function_of(case)(**case.arrays), case.output)


def test_variables_serve_as_well_as_tensors(case):
    harness.check(case, tensors=tf.nest.map_structure(tf.Variable, harness.tensors_of(case)))


def test_strings_may_be_in_any_case(case):
    function = harness.function_of(case, padding="same", border="ZEROS", data_format="nhwc")
    harness.check(case, function=function)
    harness.check(case, function=harness.through_channels_first(case, "NCHW"))


def test_pairs_may_be_lists(case):
    options = {"strides": [1, 1], "dilations": [1, 1], "padding": [[1, 1], [0, 1]]}
    harness.check(case, function=harness.function_of(case, **options))


def test_name_labels_the_op_in_a_graph(case):
    traced = harness.trace(harness.function_of(case, name="stage"), harness.tensors_of(case))
    assert traced.graph.outputs[0].op.inputs[0].name.startswith("stage")


@pytest.mark.parametrize("known", ["features", "offsets", "mask"])
@pytest.mark.parametrize("op", CONV_OPS)
def test_any_one_input_fixes_the_static_size_of_the_output(op, known):
    case = cases.get(op, "small2")  # strided, so that the output is not the size of the map

    def shape_of(name, x):
        return x.shape if name in (known, "filters") else [None, None, None, x.shape[3]]

    traced = harness.trace(harness.function_of(case), harness.tensors_of(case), shape_of)
    assert traced.output_shapes == case.output.shape
    assert traced.output_shapes.is_fully_defined()


@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_the_static_shape_keeps_the_depth_when_the_map_is_unknown(case, data_format):
    def place(depth):
        last = data_format == "channels_last"
        return [None, None, None, depth] if last else [None, depth, None, None]

    function = harness.function_of(case, data_format=data_format)
    traced = harness.trace(
        function,
        harness.tensors_of(case),
        lambda name, x: x.shape if name == "filters" else place(x.shape[3]),
    )
    assert traced.output_shapes.as_list() == place(case.output.shape[3])


def test_gradients_have_the_static_shapes_of_their_inputs(case):
    def gradients(**tensors):
        found = tf.gradients(harness.function_of(case)(**tensors), list(tensors.values()))
        return dict(zip(tensors, found, strict=True))

    tensors = harness.tensors_of(case)
    shapes = harness.trace(gradients, tensors).output_shapes
    assert {k: tuple(shape) for k, shape in shapes.items()} == {
        k: x.shape for k, x in case.arrays.items()
    }


def test_no_images_give_an_empty_output_and_zero_gradients(case):
    assert_all_zero(sliced(case, np.s_[:0]), (0, *case.output.shape[1:]))


def test_no_channels_give_empty_columns():
    case = cases.small("deform_im2col")
    assert_all_zero(sliced(case, np.s_[..., :0], ["features"]), (*case.output.shape[:3], 0))


def test_no_input_channels_give_an_empty_sum():
    case = cases.small("deform_conv2d")
    empty = sliced(sliced(case, np.s_[..., :0], ["features"]), np.s_[:, :, :0], ["filters"])
    assert_all_zero(empty, case.output.shape)


def test_no_filters_give_an_empty_output():
    case = cases.small("deform_conv2d")
    assert_all_zero(sliced(case, np.s_[..., :0], ["filters"]), (*case.output.shape[:3], 0))


@pytest.mark.parametrize("index", [np.s_[:, :0], np.s_[:, :, :0]], ids=["height", "width"])
def test_same_padding_of_a_map_without_pixels_gives_an_empty_output(case, index):
    assert_all_zero(sliced(case, index), case.output[index].shape)


@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
def test_a_padded_map_without_pixels_gives_zeros(case, border):
    empty = sliced(sliced(case, np.s_[:, :0], ["features"]), np.s_[:, :2], ["offsets", "mask"])
    assert_all_zero(
        empty.replace(padding=((2, 2), (0, 1)), border=border), case.output[:, :2].shape
    )


@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
@pytest.mark.parametrize("index", [np.s_[:, :1], np.s_[:, :, :1]], ids=["row", "column"])
def test_a_map_may_be_one_pixel_across(case, index, border):
    harness.check(sliced(case, index).replace(border=border))


def test_any_batch_size_is_accepted(case):
    harness.check(sliced(case, np.arange(67) % 2))


@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("index", [(1, 2, 3, 4), (0, 0, 0, -1)], ids=["y", "x"])
def test_a_non_finite_offset_gives_nan_only_where_it_is_used(case, index, value, border):
    case = case.replace(border=border)
    # The outputs that use this offset are those that its mask entry can reach.
    probe = {name: np.ones_like(x) for name, x in case.arrays.items()}
    probe["offsets"], probe["mask"] = 0 * probe["offsets"], 0 * probe["mask"]
    probe["mask"][(*index[:3], index[3] // 2)] = 1
    users = case.replace(**probe).output > 0
    output = harness.function_of(case)(**with_offset(case, index, value).arrays).numpy()
    assert users.any()
    np.testing.assert_array_equal(np.isnan(output), users)
    harness.assert_close(output[~users], case.output[~users])


@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
@pytest.mark.parametrize("value", [2.0**31, -(2.0**31), 2.0**32, 1e19, -3e38])
def test_a_huge_offset_is_just_outside_the_map(case, value, border):
    case, index = case.replace(border=border), np.s_[..., ::5]
    tensors = harness.tensors_of(with_offset(case, index, value))
    harness.check(with_offset(case, index, 100), tensors=tensors)


@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
def test_zero_offsets_get_the_right_hand_derivative(border):
    case = cases.small("deform_conv2d")
    zeros = np.zeros(case.arrays["offsets"].shape)
    case = case.replace(offsets=zeros, border=border)
    output, gradients = harness.run_case(case, "float64", case.grad_output)
    # One axis at a time, which makes the difference exact: a sample is linear along each.
    for axis in range(2):
        direction = zeros.copy()
        direction[..., axis::2] = abs(harness.random_like(zeros, axis))[..., axis::2]
        ahead = harness.output_of(case.replace(offsets=1e-6 * direction), "float64")
        slope = harness.dot(ahead - output, case.grad_output) / 1e-6
        assert harness.dot(gradients["offsets"], direction) == pytest.approx(slope, rel=1e-6)


def test_padding_as_an_array_is_y_and_x():
    columns = tf_roiops.deform_im2col(
        tf.ones([2, 4, 4, 3]), tf.zeros([2, 4, 8, 2]), 1, padding=np.array([0, 2])
    )
    np.testing.assert_allclose(columns[0, 0, :, 0], [0, 0, 1, 1, 1, 1, 0, 0])
