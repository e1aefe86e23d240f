"""The arithmetic that the detector's figures rest on."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from PIL import Image

from examples.detector import crops, losses, scoring
from examples.detector.anchors import anchor_grid
from examples.detector.voc import Photo

A, B, C, NOWHERE = ([x, 0, x + 10, 10] for x in (0, 20, 40, 60))


def photo(boxes, labels, difficult=(), image=None):
    hard = np.isin(np.arange(len(boxes)), difficult)
    return Photo("p", image, np.float32(boxes).reshape(-1, 4), list(labels), hard)


def found(boxes, classes=None, scores=None):
    boxes = np.float32(boxes).reshape(-1, 4)
    scores = np.float32(scores or np.linspace(0.9, 0.5, len(boxes)))
    detections = {
        "boxes": boxes,
        "scores": scores,
        "classes": np.int32(classes or [1] * len(boxes)),
    }
    return {**detections, "proposals": boxes, "objectness": scores}


@pytest.mark.parametrize(
    ("boxes", "difficult", "expected"),
    [
        ([A, B, C], [], 1),
        ([], [], 0),
        ([A, NOWHERE, B], [], (1 + 2 / 3) / 3),
        ([A, A, B], [], (1 + 2 / 3) / 3),
        ([NOWHERE, A, B], [], (2 / 3 + 2 / 3) / 3),
        ([[0, 0, 10, 5], [20, 0, 30, 4.9]], [], 1 / 3),
        ([C, A], [2], 1 / 2),
    ],
)
def test_average_precision(boxes, difficult, expected):
    got = scoring.detection_ap50([photo([A, B, C], "aaa", difficult)], [found(boxes)], ["a"])
    assert got == pytest.approx(expected)


def test_photographs_are_ranked_together():
    results = [found([A], scores=[0.6]), found([A], scores=[0.9])]
    assert scoring.detection_ap50([photo([A], "a"), photo([], "")], results, ["a"]) == 0.5


def test_detections_need_the_right_class_and_proposals_do_not():
    photos, results = [photo([A, B], "ab")], [found([A, A, B], classes=[1, 2, 3])]
    assert scoring.detection_ap50(photos, results, ["a", "b", "c"]) == 0.5
    assert scoring.proposal_ap50(photos, results) == 1


def test_anchors_are_in_the_order_of_a_flattened_map():
    anchors = anchor_grid(tf.zeros([1, 2, 3, 1]), 8, [4.0, 6.0])
    assert_allclose(tf.reshape(anchors, [2, 3, 2, 4])[1, 2, 1], [17, 9, 23, 15])


def test_padding_adds_nothing_to_the_heads_loss():
    boxes = tf.constant([[A, NOWHERE, [0, 0, 0, 0]]], tf.float32)
    truth, classes = tf.constant([[[0, 0, 0, 0], A]], tf.float32), tf.constant([[0, 1]])
    logits = tf.constant([[[0.0, 0], [0, 0], [-9, 9]]])
    loss = losses.head_loss(logits, tf.zeros([1, 3, 4]), boxes, truth, classes)
    assert_allclose(loss, np.log(2), rtol=1e-6)


def test_boxes_follow_their_objects_through_augmentation():
    image = Image.new("RGB", (400, 300))
    image.paste("white", (150, 100, 230, 130))
    source = photo([[150, 100, 230, 130]], "b", image=image)
    upright = set()
    for seed in range(30):
        pixels, boxes, classes = crops.random_crop(
            source, ["a", "b"], True, np.random.default_rng(seed)
        )
        if len(boxes) > 1:
            ys, xs = np.nonzero(pixels[..., 0] > 128)
            assert_allclose(boxes[0], [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=1.5)
            assert classes.tolist() == [2, 0]
            upright.add(np.ptp(ys) > np.ptp(xs))
    assert upright == {False, True}
