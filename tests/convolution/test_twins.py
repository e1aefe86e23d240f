"""What is particular to the twins of the convolution ops."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.convolution.cases import CONV_OPS
from tests.support import cases, harness
from tests.support.harness import assert_all_zero
from tests.support.processes import start_python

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


_PEAK_OVER_OUTPUT = """
import re, pathlib, tensorflow as tf, tf_roiops
def kilobytes(name):
    return int(re.search(name + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
given = [tf.ones([2, 100, 168, 128]), tf.ones([2, 100, 168, 18]), tf.ones([3, 3, 128, 128])]
with tf.device("CPU"), tf_roiops.portable():
    function = tf.function(lambda *x: tf_roiops.deform_conv2d(*x, padding=1), autograph=False)
    function = function.get_concrete_function(*given)
    pathlib.Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    output = function(*given)
print((kilobytes("VmHWM") - before) * 1024 / output.numpy().nbytes)
"""


@pytest.mark.extended
def test_the_columns_of_all_taps_never_exist_at_once(monkeypatch):
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")  # So that what is freed does not count.
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    out, errors = start_python("-c", _PEAK_OVER_OUTPUT).communicate()
    assert out, errors
    assert 1 < float(out) < 10
