"""What is particular to the twins of the convolution ops."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.convolution.cases import CONV_OPS
from tests.support import cases, harness
from tests.support.harness import assert_all_zero

pytestmark = pytest.mark.usefixtures("portable")


def test_ranks_may_be_unknown_too():
    case = cases.small("deform_im2col")
    tensors = harness.tensors_of(case)
    output = harness.trace(harness.function_of(case), tensors, lambda *_: None)(**tensors)
    harness.assert_close(output, case.output)


@pytest.mark.parametrize(
    ("name", "change"),
    [("offsets", lambda x: tf.transpose(x, [0, 2, 1, 3])), ("mask", lambda x: x[:1])],
)
def test_a_wrong_size_that_shows_only_at_run_time_is_refused(name, change):
    case = cases.small("deform_im2col")
    tensors = harness.tensors_of(case)
    tensors[name] = change(tensors[name])
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{name} must have"):
        harness.with_unknown_sizes(harness.function_of(case))(**tensors)


@pytest.mark.parametrize("op", CONV_OPS)
def test_a_convolution_of_no_images_is_empty(op):
    case = cases.small(op)
    empty = case.replace(
        **{name: case.arrays[name][:0] for name in ("features", "offsets", "mask")}
    )
    assert_all_zero(empty, (0, *case.output.shape[1:]))


@pytest.mark.parametrize(("value", "expected"), [(np.nan, np.nan), (np.inf, np.nan), (3e38, 0)])
def test_an_offset_that_is_not_finite_gives_nan_and_a_huge_one_zero(value, expected):
    columns = tf_roiops.deform_im2col(
        tf.ones([1, 1, 2, 1]), np.float32([[[[0, value], [0, 0]]]]), 1
    )
    np.testing.assert_array_equal(columns[0, 0, :, 0], [expected, 1])
