"""How the two convolution ops refuse wrong options and shapes."""

import keras
import pytest
import tensorflow as tf

import tf_roiops
from tests.convolution.cases import CONV_OPS
from tests.support import cases, harness
from tests.support.mistakes import assert_refused_by_the_kernel, assert_refused_early

pytestmark = pytest.mark.usefixtures("cpu")

BAD_OPTIONS = {
    "strides": [0, -1, (1, 0), (1, 1, 1), 1.5],
    "dilations": [0, -1, (1, 1, 1), 1.5],
    "padding": ["FULL", -1, (1, 2, 3), ((1, 1), (0, -1)), ((1, 1, 1), (0, 1)), 0.5, None],
    "border": ["reflect", None],
    "data_format": ["channels_middle"],
}


@pytest.fixture(params=CONV_OPS)
def case(request):
    """A 3x2 kernel with "SAME" padding, a mask and three offset groups."""
    return cases.small(request.param)


def changed(case, **changes):
    tensors = harness.tensors_of(case)
    return tensors | {name: change(tensors[name]) for name, change in changes.items()}


@pytest.mark.parametrize(
    ("name", "value"), [(name, value) for name, values in BAD_OPTIONS.items() for value in values]
)
def test_a_wrong_option_is_named(case, name, value):
    assert_refused_early(harness.function_of(case, **{name: value}), harness.tensors_of(case), name)


@pytest.mark.parametrize("value", [0, -3, (3, 0), (3, 2, 1), 2.5, None])
def test_a_wrong_kernel_size_is_named(value):
    case = cases.small("deform_im2col")
    function = harness.function_of(case, kernel_size=value)
    assert_refused_early(function, harness.tensors_of(case), "kernel_size")


@pytest.mark.parametrize(
    "change",
    [lambda x: x[0], lambda x: x[None], tf.as_string, lambda x: tf.complex(x, x)],
    ids=["rank_3", "rank_5", "string", "complex"],
)
@pytest.mark.parametrize(
    ("op", "name"), [(op, name) for op in CONV_OPS for name in cases.small(op).arrays]
)
def test_a_wrong_rank_or_type_is_named(op, name, change):
    case = cases.small(op)
    assert_refused_early(harness.function_of(case), changed(case, **{name: change}), name)


@pytest.mark.parametrize(
    "change",
    [lambda x: x[1:], lambda x: x[:, 1:], lambda x: x[:, :, 1:], lambda x: x[..., 1:]],
    ids=["batch", "height", "width", "depth"],
)
@pytest.mark.parametrize("name", ["offsets", "mask"])
def test_a_wrong_size_is_named_as_soon_as_it_is_known(case, name, change):
    function, tensors = harness.function_of(case), changed(case, **{name: change})
    assert_refused_early(function, tensors, name)
    assert_refused_by_the_kernel(function, tensors, name)


@pytest.mark.parametrize("groups", [0, 4])
def test_offset_groups_must_divide_the_channels(case, groups):
    tensors = changed(case, offsets=lambda x: tf.zeros([*x.shape[:3], groups * 12]))
    del tensors["mask"]
    assert_refused_early(harness.function_of(case), tensors, "offsets")
    assert_refused_by_the_kernel(harness.function_of(case), tensors, "offsets")


@pytest.mark.parametrize(
    "shape",
    [(3, 2, 4, 4), (3, 2, 12, 4), (3, 2, 0, 4), (3, 2, 3, 5), (0, 2, 3, 4)],
    ids=["uneven_groups", "too_deep", "no_depth", "uneven_outputs", "no_taps"],
)
def test_filters_must_split_the_channels_into_whole_groups(shape):
    case = cases.small("deform_conv2d")  # six channels
    function, tensors = harness.function_of(case), changed(case, filters=lambda _: tf.ones(shape))
    assert_refused_early(function, tensors, "filters")
    assert_refused_by_the_kernel(function, tensors, "filters")


@pytest.mark.parametrize(
    "options",
    [
        {"padding": "VALID", "dilations": 50},
        {"padding": "VALID", "dilations": 2**31 - 1},
        {"padding": 2**31 - 1},
        {"padding": ((2**32 + 1, 1), (0, 1))},
        {"strides": 2**32 + 1},
    ],
    ids=str,
)
def test_a_geometry_that_cannot_fit_or_would_wrap_is_refused(case, options):
    with pytest.raises(harness.MISTAKE):
        harness.function_of(case, **options)(**harness.tensors_of(case))


@pytest.mark.extended  # With oneDNN, TensorFlow waits ten seconds before it refuses.
def test_columns_too_large_to_exist_are_an_error():
    features, offsets = tf.zeros([1, 0, 2**20, 2**30]), tf.zeros([1, 2, 2**20, 2])
    errors = ValueError, tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError
    with pytest.raises(errors):
        tf_roiops.deform_im2col(features, offsets, 1, padding=(1, 0))


def to_front(x):
    return tf.transpose(x, [0, 3, 1, 2])


def to_pytorch(filters):
    return tf.transpose(filters, [3, 2, 0, 1])


@pytest.mark.parametrize("names", [["offsets", "mask"], ["features", "offsets", "mask"], ["mask"]])
def test_channels_in_the_wrong_place_point_to_data_format(case, names):
    tensors = changed(case, **dict.fromkeys(names, to_front))
    assert_refused_early(harness.function_of(case), tensors, "data_format")


def test_a_kernel_in_pytorchs_layout_points_to_porting():
    case = cases.small("deform_conv2d")
    function = harness.function_of(case)
    assert_refused_early(function, changed(case, filters=to_pytorch), r"porting\.conv_kernel")
    all_foreign = changed(case, filters=to_pytorch, **dict.fromkeys(case.with_channels, to_front))
    assert_refused_early(function, all_foreign, r"data_format.*porting\.conv_kernel")
    layer = tf_roiops.layers.DeformConv2D(8, 3, predict_offsets=False, use_bias=False)
    layer.build((1, 9, 9, 4))
    with pytest.raises(ValueError, match=r"porting\.conv_kernel"):
        layer.set_weights([to_pytorch(layer.kernel)])


def test_a_mistake_that_no_layout_mends_suggests_none(case):
    with pytest.raises(ValueError, match=r"got \[[\d, ]+\]\.$"):
        harness.function_of(case)(**changed(case, offsets=lambda x: x[:1]))


def test_a_keras_tensor_is_sent_to_the_layer(case):
    for name, array in case.arrays.items():
        with pytest.raises(TypeError, match=rf"{name} is a KerasTensor.*layers\.DeformConv2D"):
            harness.function_of(case)(**case.arrays | {name: keras.Input(batch_shape=array.shape)})
