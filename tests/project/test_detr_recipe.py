"""The set loss of the DETR recipe is right, and its detector learns."""

import types

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from tests.project.test_manual import ROOT, code_of


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    code = "\n".join(code_of(ROOT / "docs/recipes/detr_decoder.md"))
    # AutoGraph reads a function's source from its file.
    (file := tmp_path_factory.mktemp("recipe") / "detr_decoder.py").write_text(code)
    namespace = {"__name__": "__main__"}
    exec(compile(code, file, "exec"), namespace)
    return types.SimpleNamespace(**namespace)


def giou(one, other):
    starts = np.array([box[:2] - box[2:] / 2 for box in (one, other)])
    ends = np.array([box[:2] + box[2:] / 2 for box in (one, other)])
    shared = np.maximum(ends.min(0) - starts.max(0), 0).prod()
    union = one[2:].prod() + other[2:].prod() - shared
    hull = (ends.max(0) - starts.min(0)).prod()
    return shared / union - (hull - union) / hull


def loss_of_one_layer(recipe, targets, logits, boxes):
    """Matches one image at a time with SciPy, and never sees the padding."""
    scores = softmax(logits, -1)
    wanted, box_loss = np.full(logits.shape[:2], recipe.CLASSES), 0
    for image, count in enumerate(targets["count"]):
        classes = targets["classes"][image, :count]
        errors = np.zeros([boxes.shape[1], count])
        for query, target in np.ndindex(errors.shape):
            box, true = boxes[image, query], targets["boxes"][image, target]
            errors[query, target] = recipe.L1_WEIGHT * abs(box - true).sum()
            errors[query, target] += recipe.GIOU_WEIGHT * (1 - giou(box, true))
        rows, columns = linear_sum_assignment(errors - scores[image][:, classes])
        wanted[image, rows] = classes[columns]
        box_loss += errors[rows, columns].sum()
    entropy = -np.log(np.take_along_axis(scores, wanted[..., None], -1)[..., 0])
    weights = np.where(wanted == recipe.CLASSES, recipe.NO_OBJECT_WEIGHT, 1)
    return np.average(entropy, weights=weights) + box_loss / max(targets["count"].sum(), 1)


@pytest.mark.parametrize("counts", [[3, 0, 1, 4], [0, 0, 0, 0]], ids=["mixed", "no_targets"])
def test_the_set_loss_equals_a_loop_over_layers_and_images(recipe, counts):
    rng = np.random.default_rng(0)
    logits = np.float32(rng.normal(size=[4, 3, 7, recipe.CLASSES + 1]))
    boxes = np.float32(rng.uniform(0.1, 0.6, [4, 3, 7, 4]))
    targets = {
        "classes": rng.integers(recipe.CLASSES, size=[4, 5], dtype="int32"),
        "boxes": np.float32(rng.uniform(0.1, 0.6, [4, 5, 4])),
        "count": np.int32(counts),
    }
    is_padding = np.arange(5) >= targets["count"][:, None]
    targets["classes"][is_padding], targets["boxes"][is_padding] = 99, np.nan

    outputs = {"logits": tf.constant(logits), "boxes": tf.constant(boxes)}
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        loss = recipe.set_loss(targets, outputs)
    expected = sum(loss_of_one_layer(recipe, targets, logits[:, i], boxes[:, i]) for i in range(3))
    np.testing.assert_allclose(loss, expected, rtol=1e-5)

    gradients = tape.gradient(loss, outputs)
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())
    moved_boxes = np.any(gradients["boxes"], -1).sum(-1)
    assert moved_boxes.tolist() == [[count] * 3 for count in counts]


@pytest.mark.slow
def test_the_detector_learns_to_find_shapes_under_xla(recipe):
    keras.utils.set_random_seed(0)
    model, held_out = recipe.Detector(), recipe.shapes(500, seed=1)
    before = recipe.recall_and_precision(model, *held_out)
    recipe.train(model, steps=1500)
    after = recipe.recall_and_precision(model, *held_out)
    print(
        "Recall and precision: {:.3f}, {:.3f} before; {:.3f}, {:.3f} after".format(*before, *after)
    )
    assert model.jit_compile is True
    recall, precision = after
    assert max(before) < 0.2 and recall > 0.55 and precision > 0.35
