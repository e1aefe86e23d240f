"""What the overlap ops promise for odd input, and how they refuse bad input."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.support import cases, harness
from tests.support.framework import compiled
from tests.support.xla import assert_same, needs_xla, step_of
from tf_roiops import layers, rotated_iou, rotated_nms

pytestmark = pytest.mark.usefixtures("device")

# Each has an IoU of 0.6 with the next, and of 1/3 with the one after.
ROW = np.float32([[x, 0, 4, 2, 0] for x in range(4)])
FALLING = np.float32([4, 3, 2, 1])


def kept(scores=FALLING, most=4, boxes=ROW, **options):
    return rotated_nms(boxes, scores, most, **options).numpy().tolist()


def with_gradients(first, second, grad=None):
    tensors = {"boxes1": tf.constant(first), "boxes2": tf.constant(second)}
    output, gradients = harness.run(rotated_iou, tensors, tensors, grad)
    return output, gradients["boxes1"], gradients["boxes2"]


@pytest.mark.parametrize("sides", [(0, 0), (0, 2), (4, -2), (-4, -2)])
def test_a_box_without_positive_sides_overlaps_nothing(sides, either):
    boxes = np.float32([[1, 0, *sides, 0.3]])
    for pair in (boxes, ROW), (ROW, boxes), (boxes, boxes):
        for result in (*with_gradients(*pair), rotated_iou(*pair, mode="iof")):
            np.testing.assert_array_equal(result, 0)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("column", range(5))
def test_a_box_that_is_not_finite_spoils_only_its_own_pairs(column, poison, either):
    first, second = np.copy(ROW), np.float32([[1, 0.5, 3, 3, 0.3], [90, 0, 1, 1, 0]])
    clean, of_first, of_second = with_gradients(first[1:], second)
    first[0, column] = poison
    output, *gradients = with_gradients(first, second)
    assert np.isnan(output[0]).all() and np.isnan(gradients[0][0]).all()
    assert_same([output[1:], gradients[0][1:], gradients[1]], [clean, of_first, of_second])
    assert np.isnan(rotated_iou(second, first)[:, 0]).all()


def test_a_nan_box_that_the_loss_masks_out_gets_no_gradient():
    _, gradient, _ = with_gradients(np.full((1, 5), np.nan, "f"), ROW, np.zeros((1, 4)))
    np.testing.assert_array_equal(gradient, 0)


def test_a_box_too_large_for_its_area_gives_nan():
    assert np.isnan(rotated_iou([[0, 0, 1e20, 1e20, 0]], ROW)).all()


@pytest.mark.parametrize("shapes", [((0,), (3,)), ((3,), (0,)), ((2, 0), (2, 0)), ((0, 2), (0, 3))])
def test_no_boxes_give_an_empty_matrix_and_zero_gradients(shapes, either):
    output, *gradients = with_gradients(*(np.ones((*x, 5), "f") for x in shapes))
    assert output.shape == (*shapes[0], shapes[1][-1])
    assert not any(x.any() for x in gradients)


def test_nothing_to_keep_gives_padding(either):
    assert kept(np.zeros(0, "f"), 2, np.zeros((0, 5), "f")) == [-1, -1]
    assert kept(np.zeros((2, 0), "f"), 1, np.zeros((2, 0, 5), "f")) == [[-1], [-1]]
    assert kept(most=0) == []


def test_only_a_kept_box_suppresses_and_only_above_the_threshold(either):
    assert kept() == [0, 2, -1, -1]
    assert kept(iou_threshold=0.6) == [0, 1, 2, 3]
    assert kept(iou_threshold=0.6, boxes=np.float64(ROW)) == [0, 1, 2, 3]
    assert kept(iou_threshold=0.3) == [0, 3, -1, -1]
    assert kept(iou_threshold=0, boxes=ROW * [4, 1, 1, 1, 1]) == [0, 1, 2, 3]
    assert kept(iou_threshold=1, boxes=ROW[[0] * 4]) == [0, 1, 2, 3]


def test_the_order_of_scores(either):
    assert kept([0.0, -0.0, 0.0, -0.0], iou_threshold=1) == [0, 1, 2, 3]
    assert kept([-np.inf, np.nan, np.inf, -1], iou_threshold=1) == [2, 3, 0, -1]
    assert kept(np.array([1, 1 + 1e-12, 0, 0]), 1) == [1]


@pytest.mark.parametrize("dtype", harness.FLOAT_TYPES)
def test_a_score_equal_to_the_threshold_is_left_out(dtype, either):
    scores = tf.constant([0.3, 0.1, 0.3, 0.4], dtype)
    assert kept(scores, score_threshold=0.3) == [3, -1, -1, -1]
    for threshold in 0.3, np.float64(0.3):
        assert kept(scores, boxes=np.float64(ROW), score_threshold=threshold) == [3, -1, -1, -1]


def test_classes_are_compared_in_all_their_bits(either):
    assert kept(classes=[0, 2**32, -1, -1]) == [0, 1, 2, -1]


def test_a_box_that_is_empty_or_nan_is_kept_and_suppresses_nothing(either):
    boxes = np.float32([[np.nan, 0, 4, 2, 0], [0, 0, 0, 0, 0], ROW[0], [0, 0, np.nan, 2, 0]])
    assert kept(boxes=boxes, iou_threshold=0) == [0, 1, 2, 3]


def test_candidates_far_down_the_order_are_reached():
    boxes = np.tile(ROW[:1], (5000, 1))
    scores = np.random.default_rng(0).permutation(5000)
    boxes[scores < 2, 0] = 100
    assert scores[kept(scores, 2, boxes)].tolist() == [4999, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: rotated_iou(ROW[:, :4], ROW),
            r"boxes1 must have shape \[..., boxes, 5\].*\[4, 4\]",
        ),
        (lambda: rotated_iou(ROW, ROW[0]), "boxes2 must have shape"),
        (lambda: rotated_iou([ROW] * 2, [ROW] * 3), r"boxes1 and boxes2.*\(2, 4, 5\).*\(3, 4, 5\)"),
        (lambda: rotated_iou(ROW, ROW[:1], pairwise=False), "boxes2.*pairwise"),
        (lambda: rotated_iou(ROW, ROW, mode="giou"), "mode must be one of"),
        (lambda: rotated_iou(ROW, ROW, angle_unit="turns"), "angle_unit must be one of"),
        (lambda: rotated_iou(keras.Input((4, 5)), ROW), "layers.RotatedIoU"),
        (lambda: kept(boxes=np.ones((4, 6))), "boxes must have shape"),
        (lambda: kept(FALLING[:3]), r"scores.*\[4\].*one for each of the boxes.*\[3\]"),
        (lambda: kept(FALLING[:, None]), "scores.*one for each of the boxes"),
        (lambda: kept(classes=[0, 1]), "classes.*one for each of the boxes"),
        (lambda: kept(classes=FALLING), "classes must be int32 or int64"),
        (lambda: kept(iou_threshold=1.5), "iou_threshold must be from 0 to 1, got 1.5"),
        (lambda: kept(iou_threshold=-0.1), "iou_threshold must be from 0 to 1"),
        (lambda: kept(iou_threshold=np.nan), "iou_threshold"),
        (lambda: kept(score_threshold=np.nan), "score_threshold must not be NaN"),
        (lambda: kept(score_threshold=np.float32("nan")), "score_threshold must not be NaN"),
        (lambda: kept(score_threshold=[0.1, 0.2]), "score_threshold.*a scalar"),
        (lambda: kept(most=-1), "max_output_size must be"),
        (lambda: kept(most=tf.constant(4)), "max_output_size must be an integer"),
        (lambda: layers.RotatedNMS(4, iou_threshold=2), "iou_threshold"),
        (lambda: layers.RotatedIoU(mode="giou"), "mode"),
    ],
)
def test_bad_input_is_named(call, message, either):
    with pytest.raises(harness.MISTAKE, match=message):
        call()


@pytest.mark.parametrize(
    ("op", "name"),
    [("nms", "scores"), ("rotated_nms", "classes"), ("select_detections", "boxes")],
)
def test_a_batch_of_one_is_not_broadcast_where_sizes_are_unknown(op, name, either):
    case = cases.small(op)
    tensors = harness.tensors_of(case.replace(**{name: case.arrays[name][:1]}))
    with pytest.raises(tf.errors.InvalidArgumentError, match=name):
        harness.with_unknown_sizes(harness.function_of(case))(**tensors)


@pytest.mark.covers("leading either", "unknown either")
@pytest.mark.parametrize("unknown", [False, True])
@pytest.mark.parametrize("leading", [((), (2,)), ((3,), ()), ((1,), (3,)), ((2, 1), (3,))])
def test_the_leading_axes_of_overlaps_broadcast(leading, unknown, either):
    rng = np.random.default_rng(0)
    given = {
        f"boxes{i + 1}": np.float32(rng.uniform(1, 3, (*x, 4 + i, 5)))
        for i, x in enumerate(leading)
    }
    full = np.broadcast_shapes(*leading)
    case = cases.of(
        "rotated_iou", {k: np.broadcast_to(x, (*full, *x.shape[-2:])) for k, x in given.items()}, {}
    )
    function = harness.with_unknown_sizes(rotated_iou) if unknown else rotated_iou
    tensors = tf.nest.map_structure(tf.constant, given)
    output, gradients = harness.run(function, tensors, tensors, case.grad_output)
    harness.assert_close(output, case.output)
    for name, gradient in gradients.items():
        shape = (1,) * (len(full) + 2 - gradient.ndim) + gradient.shape
        repeated = tuple(np.flatnonzero(np.equal(shape, 1)))
        harness.assert_close(gradient, case.gradients[name].sum(repeated).reshape(gradient.shape))


@needs_xla
def test_both_counts_of_boxes_may_depend_on_data_under_xla():
    boxes = harness.tensors_of(cases.get("rotated_iou", "small1"))["boxes2"]

    def step(boxes):
        first, second = (tf.boolean_mask(boxes, x) for x in (boxes[:, 0] > 0, boxes[:, 1] < 3))
        tensors = {"boxes1": first, "boxes2": second + 0.25}
        return step_of(rotated_iou, tensors)(tensors)

    assert_same(compiled(step)(boxes), step(boxes))


@needs_xla
def test_xla_keeps_no_box_that_a_mask_has_removed():
    def suppress(boxes, scores):
        return rotated_nms(*(tf.boolean_mask(x, scores < 0) for x in (boxes, scores)), 4)

    # On a GPU, XLA itself fails to compile a boolean_mask of only a few elements.
    boxes, scores = np.tile(ROW, [25, 1]), np.float32([-2, 1, 1, -1] + [1] * 96)
    assert compiled(suppress)(boxes, scores).numpy().tolist() == [1, 0, -1, -1]


def test_a_compiled_model_learns_boxes_from_their_overlap_in_mixed_precision():
    target = np.float32([[[2001, 2002, 12, 5, 0.6]]])
    truth = keras.Input((1, 5))
    change = keras.layers.Dense(5, kernel_initializer="zeros")(truth * 0)
    guess = change * np.float32([4, 4, 4, 4, 1]) + np.float32([2000, 2000, 8, 8, 0.2])
    model = keras.Model(
        truth, layers.RotatedIoU(pairwise=False, dtype="mixed_float16")(guess, truth)
    )
    model.compile(keras.optimizers.Adam(0.02), "mae")
    for _ in range(120):
        model.train_on_batch(target, np.ones((1, 1)))
    assert model.output.dtype == "float32" and model(target).numpy().item() > 0.95


def test_the_suppression_layer_takes_classes_and_knows_its_shape():
    inputs = [keras.Input((None, 5)), keras.Input((None,)), keras.Input((None,), dtype="int32")]
    model = keras.Model(inputs, layers.RotatedNMS(3, score_threshold=1)(*inputs))
    assert (model.output.shape, model.output.dtype) == ((None, 3), "int32")
    got = model.predict([ROW[None], FALLING[None], np.int32([[0, 1, 1, 2]])], verbose=0)
    assert got.tolist() == [[0, 1, -1]]


@pytest.mark.parametrize("centre", [(-1e17, 2e18), (3e38, -3e38)])
def test_a_far_box_overlaps_nothing(centre, either):
    boxes = tf.constant([[160, 153, 230, 23, -0.6], [*centre, 1000, 1000, 28]])
    with tf.GradientTape() as tape:
        tape.watch(boxes)
        overlaps = rotated_iou(boxes, boxes)
    np.testing.assert_allclose(overlaps, [[1, 0], [0, 0]], atol=1e-6)
    assert not tape.gradient(overlaps, boxes)[1].numpy().any()
    assert kept([1, 2], 2, boxes) == [1, 0]


def test_zeros_of_either_sign_are_equal_scores(either):
    assert kept(np.float32([-0.0, 0, -0.0, 0]), iou_threshold=1) == [0, 1, 2, 3]


@pytest.mark.parametrize("most", [9, 33, 41])
def test_any_output_size_is_exact(most):
    boxes = np.float32([[[9 * x, 0, 4, 2, 0] for x in range(40)]] * 2)
    assert kept(np.ones((2, 40)), most, boxes) == [[*range(40), -1][:most]] * 2
