"""Relations between ops, and symmetries, on seeded input. None of them uses the reference."""

import cases
import harness
import layouts
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.parametrize("seed", range(300, 304))]


def output_of(case, dtype="float64"):
    return harness.function_of(case)(**harness.tensors_of(case, dtype)).numpy()


@pytest.mark.parametrize("op", cases.BOX_OPS)
def test_a_row_does_not_depend_on_the_other_boxes(op, seed):
    case = cases.make(op, seed)
    rows = np.random.default_rng(seed).integers(len(case.arrays["boxes"]), size=40)
    shuffled = output_of(layouts.take_rows(case, rows), "float32")
    np.testing.assert_array_equal(shuffled, output_of(case, "float32")[rows])


@pytest.mark.parametrize("op", cases.CONV_OPS)
def test_an_image_does_not_depend_on_the_rest_of_the_batch(op, seed):
    case = cases.make(op, seed)
    images = np.random.default_rng(seed).integers(len(case.arrays["features"]), size=5)
    arrays = {name: x[images] for name, x in case.arrays.items() if name != "filters"}
    harness.assert_close(output_of(case.replace(**arrays)), output_of(case)[images])


@pytest.mark.parametrize("op", cases.OPS)
def test_scaling_the_features_scales_the_output_exactly(op, seed):
    case = cases.make(op, seed)
    scaled = case.replace(features=harness.each(lambda x: x * 2.0**40, case.arrays["features"]))
    np.testing.assert_array_equal(
        output_of(scaled, "float32"), output_of(case, "float32") * np.float32(2.0**40)
    )


def test_mirroring_the_map_and_the_boxes_mirrors_the_bins(seed):
    # Only boxes on the map: the margins before and after it are not alike.
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((1, 9, 14, 5))
    boxes = np.sort(rng.uniform(0, [14, 9], (20, 2, 2)), axis=1).reshape(20, 4)
    mirrored = boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [14, 0, 14, 0]
    harness.assert_close(
        tf_roiops.roi_align(features[:, :, ::-1], mirrored, (3, 4))[:, :, ::-1],
        tf_roiops.roi_align(features, boxes, (3, 4)),
    )


def test_an_upright_rotated_box_is_an_ordinary_box(seed):
    case = cases.make("roi_align", seed).replace(mode="avg", aligned=True)
    index, low, high = np.split(case.arrays["boxes"].astype(np.float64), [1, 3], axis=1)
    boxes = np.hstack([index, (low + high) / 2, high - low, 0 * index])
    options = {name: x for name, x in case.options.items() if name != "mode"}
    rotated = cases.Case("roi_align_rotated", case.arrays | {"boxes": boxes}, options)
    harness.assert_close(output_of(rotated), output_of(case))


def test_half_a_turn_reverses_the_bins(seed):
    case = cases.make("roi_align_rotated", seed)
    boxes = case.arrays["boxes"].astype(np.float64)
    boxes[:, 5] += 180 if case.options["angle_unit"] == "degrees" else np.pi
    harness.assert_close(output_of(case.replace(boxes=boxes))[:, ::-1, ::-1], output_of(case))


def test_a_pyramid_of_one_map_is_roi_align(seed):
    case = cases.make("roi_align", seed).replace(mode="avg")
    options = {name: x for name, x in case.options.items() if name != "mode"}
    options["spatial_scales"] = [options.pop("spatial_scale")]
    boxes = case.arrays["boxes"]
    arrays = {"features": [case.arrays["features"]], "levels": np.zeros(len(boxes), np.int32)}
    pyramid = cases.Case("multilevel_roi_align", case.arrays | arrays, options)
    harness.assert_close(output_of(pyramid), output_of(case))


def test_ps_roi_align_picks_one_channel_of_roi_align_for_each_bin(seed):
    case = cases.make("ps_roi_align", seed)
    whole = output_of(cases.Case("roi_align", case.arrays, case.options))
    split = whole.reshape(*whole.shape[:3], -1, *whole.shape[1:3])
    harness.assert_close(output_of(case), np.einsum("kijdij->kijd", split))


def test_no_offsets_are_zero_offsets(seed):
    case = cases.make("deform_ps_roi_pool", seed)
    case = case.replace(offsets=np.zeros((len(case.arrays["boxes"]), 2, 3, 2)))
    harness.assert_close(output_of(case.replace(offsets=None)), output_of(case))


@pytest.mark.parametrize("border", ["zeros", "mxnet_v1"])
@pytest.mark.parametrize(
    ("strides", "dilations", "padding"),
    [(1, 1, "SAME"), (2, 1, "SAME"), ((3, 2), 1, "VALID"), (1, (2, 3), "SAME")],
)
def test_zero_offsets_give_tensorflows_convolution(strides, dilations, padding, border, seed):
    rng = np.random.default_rng(seed)
    kernel = rng.integers(1, 5, 2)
    tensors = {
        "features": tf.constant(cases.values(rng, (2, *rng.integers(8, 14, 2), 5))),
        "filters": tf.constant(cases.values(rng, (*kernel, 5, 7))),
    }
    options = {"strides": strides, "padding": padding, "dilations": dilations}

    def plain(features, filters):
        return tf.nn.convolution(features, filters, **options)

    shape = plain(**tensors).shape

    def deformable(features, filters):
        offsets = tf.zeros([*shape[:3], 2 * kernel.prod()])
        return tf_roiops.deform_conv2d(features, offsets, filters, border=border, **options)

    grad_output = cases.values(rng, shape)
    results = (harness.run(function, tensors, grad_output) for function in (deformable, plain))
    tf.nest.map_structure(harness.assert_close, *results)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_zero_offsets_give_tensorflows_patches(padding, seed):
    rng = np.random.default_rng(seed)
    features = cases.values(rng, (2, 11, 14, 3))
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
    filters = cases.values(np.random.default_rng(seed), shape)
    convolution = cases.Case("deform_conv2d", columns.arrays | {"filters": filters}, options)
    harness.assert_close(output_of(convolution), output_of(columns) @ filters.reshape(-1, 6))
