"""Relations between ops, on seeded input. None of them uses the reference."""

import functools

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.convolution.cases import CONV_OPS
from tests.support import cases, harness
from tests.support.family import values

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.parametrize("seed", range(300, 304))]


output_of = functools.partial(harness.output_of, dtype="float64")


@pytest.mark.parametrize("op", CONV_OPS)
def test_an_image_does_not_depend_on_the_rest_of_the_batch(op, seed):
    case = cases.make(op, seed)
    images = np.random.default_rng(seed).integers(len(case.arrays["features"]), size=5)
    arrays = {name: x[images] for name, x in case.arrays.items() if name != "filters"}
    harness.assert_close(output_of(case.replace(**arrays)), output_of(case)[images])


@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
@pytest.mark.parametrize(
    ("strides", "dilations", "padding"),
    [(1, 1, "SAME"), (2, 1, "SAME"), ((3, 2), 1, "VALID"), (1, (2, 3), "SAME")],
)
def test_zero_offsets_give_tensorflows_convolution(strides, dilations, padding, border, seed):
    rng = np.random.default_rng(seed)
    kernel = rng.integers(1, 5, 2)
    tensors = {
        "features": tf.constant(values(rng, (2, *rng.integers(8, 14, 2), 5))),
        "filters": tf.constant(values(rng, (*kernel, 5, 7))),
    }
    options = {"strides": strides, "padding": padding, "dilations": dilations}

    def plain(features, filters):
        return tf.nn.convolution(features, filters, **options)

    shape = plain(**tensors).shape

    def deformable(features, filters):
        offsets = tf.zeros([*shape[:3], 2 * kernel.prod()])
        return tf_roiops.deform_conv2d(features, offsets, filters, border=border, **options)

    grad_output = values(rng, shape)
    results = (
        harness.run(function, tensors, tensors, grad_output) for function in (deformable, plain)
    )
    tf.nest.map_structure(harness.assert_close, *results)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_zero_offsets_give_tensorflows_patches(padding, seed):
    rng = np.random.default_rng(seed)
    features = values(rng, (2, 11, 14, 3))
    kernel, strides, dilations = rng.integers(1, 4, (3, 2)).tolist()
    windows = ([1, *pair, 1] for pair in (kernel, strides, dilations))
    patches = tf.image.extract_patches(features, *windows, padding)
    offsets = tf.zeros([*patches.shape[:3], 2 * np.prod(kernel)])
    options = {"strides": strides, "dilations": dilations, "padding": padding}
    np.testing.assert_array_equal(
        tf_roiops.deform_im2col(features, offsets, kernel, **options), patches
    )


def test_the_convolution_is_its_columns_times_the_filters(seed):
    columns = cases.make("deform_im2col", seed)
    options = dict(columns.options)
    kernel = np.broadcast_to(options.pop("kernel_size"), 2)
    shape = *kernel, columns.arrays["features"].shape[3], 6
    filters = values(np.random.default_rng(seed), shape)
    convolution = cases.of("deform_conv2d", columns.arrays | {"filters": filters}, options)
    harness.assert_close(output_of(convolution), output_of(columns) @ filters.reshape(-1, 6))
