"""The parts of the Mask R-CNN recipe. test_manual.py runs its training and its exports."""

import types

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.project.test_manual import ROOT, code_of


@pytest.fixture(scope="module")
def recipe():
    names = {"__name__": "__main__"}
    for code in code_of(ROOT / "docs/recipes/mask_rcnn.md")[:2]:
        exec(code, names)
    return types.SimpleNamespace(**names)


def proposals(recipe, levels, logit=0.0, delta=(0.0, 0, 0, 0)):
    """Returns the real proposals for a list of each level's anchors, in a 40 x 60 image."""
    anchors = [tf.constant(x, tf.float32) for x in levels]
    logits = [tf.fill([1, len(x)], logit) for x in levels]
    deltas = [tf.constant([[delta] * len(x)]) for x in levels]
    (boxes,) = recipe.propose(logits, deltas, anchors, (40, 60)).numpy()
    return boxes[boxes.any(-1)].tolist()


def test_a_proposal_with_a_low_score_is_kept(recipe):
    assert proposals(recipe, [[[1, 2, 9, 8]]], logit=-20.0) == [[1, 2, 9, 8]]


def test_proposals_suppress_only_their_own_level(recipe):
    box = [1, 2, 9, 8]
    assert proposals(recipe, [[box, box], [box]]) == [box, box]


def test_a_huge_delta_gives_a_clipped_box_or_none(recipe):
    assert proposals(recipe, [[[1, 2, 9, 8]]], delta=(0, 0, 1e9, 1e9)) == [[0, 0, 60, 40]]
    assert proposals(recipe, [[[1, 2, 9, 8]]], delta=(1e9, 0, 0, 0)) == []


def test_a_sample_has_positives_then_background_then_padding(recipe):
    matches = tf.constant([[-1, 4, -2, 4, 4, -1], [-2, -2, -1, -2, -2, -2]])
    _, drawn = recipe.sample(matches, 5, 2, keras.random.SeedGenerator(0))
    assert_array_equal(drawn, [[4, 4, -1, -1, -2], [-1, -2, -2, -2, -2]])


def test_each_box_crops_the_mask_of_its_own_image_and_object(recipe):
    masks = np.zeros([2, 3, 8, 12], bool)
    masks[0, 0] = masks[1, 2] = True
    boxes = tf.tile([[[1.0, 1, 7, 6]]], [2, 3, 1])
    targets = recipe.mask_targets(masks, boxes, tf.constant([[0, 2, -1], [0, 2, -2]]))
    assert_array_equal(np.mean(targets, (2, 3)), [[1, 0, 0], [0, 1, 0]])
