"""The functions that are made of stock ops, and the rules of match_boxes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shapely import box as rectangle

import tf_roiops
from tests.support.framework import REFUSED_VALUE, as_numpy, compiled, constant, tf, with_gradients
from tf_roiops import box_iou, decode_boxes, encode_boxes, layers, match_boxes, take_rows

EAGERLY_AND_COMPILED = pytest.mark.parametrize(
    "wrap",
    [
        lambda x: x,
        lambda x: lambda *arrays, **options: compiled(lambda *own: x(*own, **options))(*arrays),
    ],
    ids=["eager", "xla"],
)


def boxes(*shape, seed=0):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(900, 1000, (*shape, 2))
    return np.float32(np.concatenate([starts, starts + rng.uniform(20, 90, starts.shape)], -1))


def overlap(first, second, mode):
    a, b = rectangle(*first), rectangle(*second)
    shared, union, hull = a.intersection(b).area, a.union(b).area, a.union(b).envelope
    left, top, right, bottom = hull.bounds
    iou = shared / union
    diou = iou - (a.centroid.distance(b.centroid) / np.hypot(right - left, bottom - top)) ** 2
    slopes = [np.arctan2(*(x[2:] - x[:2])) for x in (first, second)]
    v = (2 / np.pi * (slopes[0] - slopes[1])) ** 2
    return {
        "iou": iou,
        "iof": shared / a.area,
        "giou": iou - 1 + union / hull.area,
        "diou": diou,
        "ciou": diou - v * v / (1 - iou + v),
    }[mode]


def test_a_claimed_anchor_gets_its_own_best_target():
    anchors = [[0, 0, 10, 10], [50, 0, 60, 10]]
    targets = [[0, 0, 10, 2], [0, 0, 10, 4], [90, 0, 99, 9]]
    assert_array_equal(match_boxes(anchors, targets), [-1, -1])
    assert_array_equal(match_boxes(anchors, targets, best_anchors=True), [1, -1])


def test_mixed_precision_changes_no_label():
    anchors, targets = boxes(1, 500), boxes(1, 9, seed=1)
    layer = layers.MatchBoxes(negative_iou=0.4, dtype="mixed_bfloat16")
    expected = match_boxes(anchors, targets, negative_iou=0.4)
    assert {-2, -1, 0} <= set(np.ravel(expected))
    assert_array_equal(layer(anchors, targets), expected)
    with pytest.raises(TypeError, match="bfloat16"):
        box_iou(anchors.astype(as_numpy("bfloat16")), targets)


@pytest.mark.parametrize("mode", ["iou", "iof", "giou", "diou", "ciou"])
def test_overlaps_follow_their_definitions(mode):
    first, second = boxes(6), boxes(5, seed=1)
    expected = [[overlap(a, b, mode) for b in np.float64(second)] for a in np.float64(first)]
    assert_allclose(box_iou(first, second, mode=mode), expected, atol=1e-5)
    aligned = box_iou(first[:5], second, mode=mode, pairwise=False)
    assert_allclose(aligned, np.diag(expected), atol=1e-5)


@pytest.mark.parametrize("mode", ["iou", "iof", "giou", "diou", "ciou"])
def test_empty_inverted_and_equal_boxes_have_finite_gradients(mode):
    odd = constant([[0.0, 0, 0, 0], [5, 5, 1, 1], [1, 1, 1, 4], [1, 1, 3, 3]])
    table, gradient = with_gradients(lambda x: box_iou(x, x, mode=mode), odd)
    assert np.isfinite(table).all() and np.isfinite(gradient).all()


@pytest.mark.parametrize("box_format", ["xyxy", "yxyx", "xywh", "center_xywh"])
def test_decoding_undoes_encoding(box_format):
    wanted, anchors = boxes(2, 7), boxes(7, seed=1)
    options = {"weights": (10, 9, 5, 4), "box_format": box_format}
    deltas = encode_boxes(wanted, anchors, **options)
    assert_allclose(decode_boxes(deltas, anchors, **options), wanted, rtol=1e-5)


def test_deltas_are_faster_rcnns_and_zero_for_padding():
    found = encode_boxes([[1, 4, 9, 6], [0, 0, 0, 0]], [0, 0, 4, 8], weights=(1, 2, 3, 4))
    assert_allclose(found, [[0.75, 0.25, 3 * np.log(2), -4 * np.log(4)], [0] * 4], rtol=1e-6)


def test_a_wild_delta_is_limited_and_each_image_clips_to_its_own_size():
    deltas, anchor = [[[0, 0, 1e9, 1e9]]] * 2, [-1, -1, 1, 1]
    found = decode_boxes(deltas, anchor, clip_to=[[100, 30], [20, 100]])
    assert_allclose(found[:, 0], [[0, 0, 30, 62.5], [0, 0, 62.5, 20]], rtol=1e-6)


@EAGERLY_AND_COMPILED
def test_a_negative_index_reads_no_row_and_passes_no_gradient(wrap):
    values = constant([[np.nan, 2], [3, 4]])
    indices = constant([[-1, 1, 1], [0, -2, -1]])
    taken, gradient = with_gradients(lambda x: wrap(take_rows)(x, indices, fill_value=7), values)
    assert_array_equal(taken, [[7, 2, 2], [3, 7, 7]])
    assert_array_equal(gradient, [[0, 2], [1, 0]])


@EAGERLY_AND_COMPILED
def test_rows_can_be_taken_from_an_image_with_no_targets(wrap):
    taken = wrap(take_rows)(np.zeros([2, 0, 4], "int32"), -np.ones([2, 3], "int32"))
    assert_array_equal(taken, np.zeros((2, 3, 4)))


def test_take_rows_names_what_is_wrong():
    with pytest.raises(REFUSED_VALUE, match="below the rows"):
        take_rows([[1, 2], [3, 4]], [[2], [0]])
    with pytest.raises(ValueError, match="same leading axes"):
        take_rows(np.zeros((3, 5, 4)), [[0], [1]])
    with pytest.raises(ValueError, match="uint8 holds"):
        take_rows(np.uint8([1]), [0], fill_value=-1)


@pytest.mark.tensorflow
def test_take_rows_names_the_cure_for_ragged_values():
    with pytest.raises(TypeError, match=r"values\.to_tensor"):
        take_rows(tf.ragged.constant([[1], [2, 3]]), [[0], [1]])


@pytest.mark.extended
@pytest.mark.parametrize("kind", ["onnx", "litert", "int8"])
@pytest.mark.tensorflow
def test_a_file_keeps_the_pixels_of_boxes_that_are_decoded_suppressed_and_taken(kind, tmp_path):
    from tests.support import exported

    anchors = boxes(1, 40)

    def head(deltas):
        decoded = decode_boxes(deltas, anchors, clip_to=(1050, 1050))
        kept = tf_roiops.nms(decoded, np.linspace(1, 0.5, 40, dtype="float32")[None], 40)
        taken = take_rows(decoded, kept)
        overlaps = box_iou(taken, anchors, mode="giou", pairwise=False)
        return tf.concat([taken, encode_boxes(taken, anchors), overlaps[..., None]], -1)

    model = exported.function(head, (1, 40, 4))
    deltas = np.random.default_rng(2).normal(0, 0.1, (1, 40, 4)).astype("float32")
    path = tmp_path / ("head.onnx" if kind == "onnx" else "head.tflite")
    if kind == "onnx":
        tf_roiops.export_onnx(model, path)
    elif kind == "litert":
        tf_roiops.export_litert(model, path)
    else:
        tf_roiops.export_litert(model, path, representative_dataset=[deltas])
    expected = model(deltas).numpy()
    assert not expected[0, -1, :4].any()
    assert_allclose(exported.run(path, a=deltas), expected, atol=0.05)


@pytest.mark.parametrize("function", [box_iou, encode_boxes, decode_boxes])
@pytest.mark.tensorflow
def test_autograph_converts_the_functions_of_stock_ops(function, monkeypatch):
    monkeypatch.setenv("AUTOGRAPH_STRICT_CONVERSION", "1")
    arguments = constant(boxes(3) / 1000), constant(boxes(3, seed=1) / 1000)
    assert_allclose(tf.function(function)(*arguments), function(*arguments), rtol=1e-5)
