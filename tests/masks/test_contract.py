"""What pasting promises for odd input, and how it refuses bad input."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness
from tests.support.framework import compiled
from tests.support.xla import needs_xla
from tf_roiops import layers, paste_masks

pytestmark = pytest.mark.usefixtures("device")
ONES, BOX = np.ones((1, 2, 2), "f"), np.float32([[1, 2, 5, 4]])


def test_a_full_mask_fills_just_its_box(either):
    expected = np.zeros((1, 6, 7), bool)
    expected[0, 2:4, 1:5] = True
    np.testing.assert_array_equal(paste_masks(ONES, BOX, (6, 7)), expected, strict=True)
    np.testing.assert_array_equal(
        paste_masks(ONES[0] > 0, BOX[0], (6, 7)), expected[0], strict=True
    )
    relative = paste_masks(ONES, BOX / [7, 6, 7, 6], (6, 7), box_format="rel_xyxy")
    np.testing.assert_array_equal(relative, expected)


def test_pasting_undoes_cropping():
    image = np.random.default_rng(0).random((1, 9, 9, 1), np.float32)
    crop = tf_roiops.roi_align(image, [[2, 3, 8, 7]], (4, 6), sampling_ratio=1)
    pasted = paste_masks(crop[..., 0], [[2, 3, 8, 7]], (9, 9), threshold=None)
    np.testing.assert_allclose(pasted[0, 3:7, 2:8], image[0, 3:7, 2:8, 0], atol=1e-6)


def test_a_value_at_the_threshold_is_inside(either):
    assert paste_masks([[[0.25]]], [[0, 0, 1, 1]], (1, 1), threshold=0.25).numpy().item()


@pytest.mark.parametrize("threshold", [None, 0.5, -1])
def test_a_box_with_no_area_gives_nothing(threshold, either):
    boxes = [[0, 0, 0, 0], [3, 1, 1, 3], [3, 3, 1, 1], [1, 2, 3, 2]]
    assert (
        not paste_masks(np.full((4, 2, 2), np.nan), boxes, (4, 4), threshold=threshold)
        .numpy()
        .any()
    )


def test_nan_in_a_mask_stays_near_its_place(either):
    masks = np.ones((1, 8, 8), "f")
    masks[0, 0, 0] = np.nan
    pasted = paste_masks(masks, [[8, 8, 24, 24]], (32, 32), threshold=None)[0]
    assert np.argwhere(np.isnan(pasted))[[0, -1]].tolist() == [[7, 7], [10, 10]]


@pytest.mark.parametrize("shapes", [((0, 2, 2), (3, 4)), ((2, 0, 2), (3, 4)), ((2, 2, 2), (0, 4))])
def test_empty_tensors_give_zeros(shapes, either):
    masks, size = np.ones(shapes[0], "f"), shapes[1]
    pasted = paste_masks(masks, np.tile(BOX, (len(masks), 1)), size, threshold=None)
    np.testing.assert_array_equal(pasted, np.zeros((len(masks), *size), "f"), strict=True)


@pytest.mark.parametrize("coordinate", [np.nan, -np.inf, 2e9])
def test_a_bad_box_is_an_error_on_a_cpu_and_nan_elsewhere(coordinate, device):
    def paste():
        boxes = [[0, 0, 2, 2], [0, coordinate, 2, 2]]
        return paste_masks(np.ones((2, 2, 2), "f"), boxes, (2, 2), threshold=None)

    with tf_roiops.portable():
        expected = paste()
    assert np.isnan(expected).all((1, 2)).tolist() == [False, True]
    if device == "gpu":
        np.testing.assert_array_equal(paste(), expected)
    else:
        with pytest.raises(tf.errors.InvalidArgumentError, match="box 1 has coordinates"):
            paste()


@pytest.mark.parametrize(
    "wrap", [harness.with_unknown_sizes, pytest.param(compiled, marks=needs_xla)]
)
def test_the_size_may_be_that_of_another_tensor(wrap, either):
    case = cases.small("paste_masks")

    def paste(image, **arrays):
        return paste_masks(**arrays, **case.options | {"image_size": tf.shape(image)})

    pasted = wrap(paste)(image=tf.zeros(case.options["image_size"]), **harness.tensors_of(case))
    np.testing.assert_array_equal(pasted, case.output)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: paste_masks(ONES, [BOX[0]] * 2, (4, 4)), r"boxes.*masks \[1, 2, 2\].*\[2, 4\]"),
        (
            lambda: paste_masks(ONES[..., None], BOX, (4, 4)),
            r"masks \[1, 2, 2, 1\].*height and width",
        ),
        (lambda: paste_masks(ONES, np.ones((1, 5)), (4, 4), box_format="xywh"), r"boxes.*\[1, 5\]"),
        (lambda: paste_masks([1.0], BOX, (4, 4)), "masks must have shape"),
        (lambda: paste_masks(ONES, BOX, (4, 4, 3)), r"image_size must be \(height, width\)"),
        (lambda: paste_masks(ONES, BOX, (4, -4)), "image_size"),
        (lambda: paste_masks(ONES, BOX, (4, 4.5)), "image_size must be an integer"),
        (lambda: paste_masks(ONES, BOX, (1, 2**23)), "image_size may be at most"),
        (lambda: paste_masks(ONES, BOX, (4, 4), threshold=np.nan), "threshold"),
        (lambda: paste_masks(keras.Input((2, 2)), BOX, (4, 4)), "layers.PasteMasks"),
        (lambda: layers.PasteMasks(box_format="ltrb"), "box_format"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(harness.MISTAKE, match=message):
        call()


def test_the_layer_pastes_on_images_of_any_size_in_mixed_precision():
    images, masks, boxes = (keras.Input(x) for x in ((None, None), (None, 2, 2), (None, 4)))
    size = keras.layers.Lambda(lambda x: tf.shape(x)[1:], output_shape=lambda _: (2,))(images)
    model = keras.Model(
        [images, masks, boxes], layers.PasteMasks(dtype="mixed_bfloat16")(masks, boxes, size)
    )
    assert (model.output.shape, model.output.dtype) == ((None,) * 4, "bool")
    pasted = model.predict(
        [np.zeros((1, 6, 1100)), ONES[None], BOX[None] + [1000, 0, 1000, 0]], verbose=0
    )
    assert np.flatnonzero(pasted[0, 0, 2]).tolist() == [1001, 1002, 1003, 1004]


def test_an_unknown_image_size_gets_its_cure():
    images, masks, boxes = (keras.Input(x) for x in ((None, None), (None, 2, 2), (None, 4)))
    with pytest.raises(ValueError, match=r"unknown side.*tf.shape"):
        layers.PasteMasks()(masks, boxes, keras.ops.shape(images)[1:])


def test_logits_paste_nothing_beyond_their_reach(either):
    masks = np.full([1, 28, 28], 5.0, "f")
    pasted = tf_roiops.paste_masks(masks, [[40, 40, 60, 60]], (100, 100), threshold=0).numpy()
    assert pasted.sum() == pasted[0, 40:60, 40:60].sum() == 400


def test_torchvisions_box_is_widened_and_cut_to_whole_pixels(either):
    """The box from 2 to 6 becomes pixels 0 to 8, over which the row 0, 9, 9, 0 is stretched."""
    options = {"threshold": None, "convention": "torchvision"}
    pasted = tf_roiops.paste_masks(np.full([2, 2], 9.0, "f"), [2, 2, 6, 6], (9, 10), **options)
    np.testing.assert_allclose(pasted[4], [0, 1.5, 5.5, 9, 9, 9, 5.5, 1.5, 0, 0], atol=1e-5)


def test_the_layer_gives_its_shape_without_an_image_size():
    shape = tf_roiops.layers.PasteMasks().compute_output_shape((2, None, 28, 28), (2, 5, 4))
    assert shape == (2, 5, None, None)


def test_padding_gives_empty_masks_whatever_it_holds(either):
    boxes = np.float32([[[0, 0, 2, 2], [0, 0, np.nan, 2], [0, 0, 2, 2]]])
    pasted = tf_roiops.layers.PasteMasks()(
        tf.ones([1, 3, 2, 2]), boxes, (2, 2), boxes_per_image=[1]
    )
    assert np.sum(pasted, (2, 3)).tolist() == [[4, 0, 0]]
