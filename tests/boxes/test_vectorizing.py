"""Every dense layout of boxes under `tf.vectorized_map`."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.boxes import layouts
from tests.support import cases, harness
from tests.support.vectorizing import without_a_loop

pytestmark = pytest.mark.usefixtures("cpu")


@pytest.mark.covers("name varied", "variant")
@pytest.mark.parametrize("varied", ["features", "boxes"])
@pytest.mark.parametrize("name", [x for x in layouts.NAMES if x not in ("ragged", "list")])
@pytest.mark.parametrize("variant", ["deform_ps_roi_pool", "roi_align_rotated"])
def test_each_layout_folds(variant, name, varied):
    layout = layouts.make(name, cases.small(variant))
    tensors = layout.pack(harness.tensors_of(layout.case))
    last = tf.one_hot(tensors[varied].shape[-1] - 1, tensors[varied].shape[-1])
    turns = tf.stack([tensors[varied], tensors[varied] + 3 * last])

    def pool(turn):
        return harness.function_of(layout.case)(**tensors | {varied: turn})

    got = without_a_loop(lambda x: tf.vectorized_map(pool, x), turns)
    np.testing.assert_array_equal(got, [pool(turn) for turn in turns])


@pytest.mark.parametrize(
    "layout",
    [
        {"boxes": [[2.0, 0, 0, 1, 1]]},
        {"boxes": [[0.5, 0, 0, 1, 1]]},
        {"boxes": [[0.0, 0, 1, 1]], "box_indices": [2]},
        {"boxes": [[0.0, 0, 1, 1]], "boxes_per_image": [1, 1]},
        {"boxes": [[[0.0, 0, 1, 1]]] * 2, "boxes_per_image": [2, 0]},
    ],
    ids=str,
)
def test_a_bad_image_is_refused_and_not_read_from_the_next_turn(layout):
    with pytest.raises(tf.errors.InvalidArgumentError, match="image index"):
        tf.vectorized_map(
            lambda x: tf_roiops.roi_align(x, output_size=1, **layout), tf.ones([3, 2, 4, 4, 1])
        )
