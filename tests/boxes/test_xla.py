"""Dynamic sizes and bad boxes under jit_compile=True."""

import functools

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.boxes import layouts
from tests.boxes.cases import BOX_VARIANTS
from tests.support import cases, derivatives, harness
from tests.support.family import values
from tests.support.framework import compiled
from tests.support.xla import assert_same, needs_xla, step_of

pytestmark = needs_xla


def test_a_dynamic_count_of_batched_boxes(device):
    def step(features, boxes, keep):
        chosen = {"features": features, "boxes": tf.boolean_mask(boxes, keep, axis=1)}
        return step_of(functools.partial(tf_roiops.roi_align, output_size=2), ["features"])(chosen)

    rng = np.random.default_rng(0)
    corners = np.sort(rng.uniform(0, 9, (2, 5, 2, 2)), axis=2).reshape(2, 5, 4)
    inputs = tf.constant(rng.normal(size=(2, 9, 9, 3))), tf.constant(corners)
    keep = tf.constant([True, False, False, True, True])
    assert_same(compiled(step)(*inputs, keep), step(*inputs, keep))


def test_a_dynamic_map_size_is_refused(cpu):
    def pool(features, keep):
        return tf_roiops.roi_align(tf.boolean_mask(features, keep, axis=1), [[0, 0, 2, 2]], 2)

    with pytest.raises(tf.errors.InvalidArgumentError, match="axis 1 of features"):
        compiled(pool)(tf.ones([1, 3, 3, 1]), tf.constant([True, False, True]))


@pytest.mark.parametrize("only_gradient", [False, True])
def test_a_bad_box_is_named(only_gradient, cpu):
    def run(features, boxes):
        with tf.GradientTape() as tape:
            tape.watch(features)
            pooled = tf_roiops.roi_align(features, boxes, 2)
        return tape.gradient(pooled, features) if only_gradient else pooled

    boxes = tf.constant([[0, 0, 0, 2, 2], [7, 0, 0, 2, 2.0]])
    with pytest.raises(tf.errors.OpError, match="box 1 has image index 7"):
        compiled(run)(tf.ones([1, 4, 4, 1]), boxes).numpy()


ROWS = np.float32([[0, 0, 5, 5], [1, 1, 4, 6], [2, 0, 3, 3]])
RAGGED = {
    "constant": lambda: tf.ragged.constant([ROWS[:2].tolist(), [], ROWS[2:].tolist()]),
    "integers": lambda: tf.ragged.constant([ROWS[:2].astype(int).tolist(), [], [[2, 0, 3, 3]]]),
    "int32_splits": lambda: RAGGED["constant"]().with_row_splits_dtype(tf.int32),
    "row_lengths": lambda: tf.RaggedTensor.from_row_lengths(ROWS, [2, 0, 1]),
    "value_rowids": lambda: tf.RaggedTensor.from_value_rowids(ROWS, [0, 0, 2]),
    "uniform_rows": lambda: tf.RaggedTensor.from_row_lengths(
        tf.RaggedTensor.from_tensor(ROWS), [2, 0, 1]
    ),
    "stack": lambda: tf.ragged.stack([ROWS[:2], ROWS[:0], ROWS[2:]]),
}


@pytest.mark.parametrize("built", RAGGED)
def test_ragged_boxes_compile_however_they_were_built(built, device):
    features = values(np.random.default_rng(0), (3, 8, 8, 2))
    pooled = compiled(lambda boxes: tf_roiops.roi_align(features, boxes, 2))(RAGGED[built]())
    assert pooled.row_lengths().numpy().tolist() == [2, 0, 1]
    assert_same(pooled.values, tf_roiops.roi_align(features, ROWS, 2, box_indices=[0, 0, 2]))


@pytest.mark.parametrize("variant", BOX_VARIANTS)
def test_every_argument_may_be_ragged_in_all_its_dimensions(variant, device):
    layout = layouts.make("ragged", cases.small(variant))
    tensors = {
        name: tf.ragged.constant(x.to_list(), x.dtype) if isinstance(x, tf.RaggedTensor) else x
        for name, x in layout.pack(harness.tensors_of(layout.case)).items()
    }
    pooled = compiled(lambda x: harness.function_of(layout.case)(**x))(tensors)
    harness.assert_close(pooled.values, layout.case.output)


@pytest.mark.parametrize(
    ("boxes", "levels"),
    [([[[0, 0, 5.0], [1, 1, 4, 4, 4]], []], [[0, 0], []]), ([[[0, 0, 5.0, 5]], []], [[], [0]])],
    ids=["uneven_boxes", "other_images"],
)
def test_ragged_rows_that_do_not_fit_are_refused_though_xla_drops_assertions(boxes, levels, cpu):
    def pool(boxes, levels):
        return tf_roiops.multilevel_roi_align(
            [tf.ones([2, 8, 8, 1])], boxes, 1, spatial_scales=[1], levels=levels
        )

    with pytest.raises(tf.errors.OpError, match="box 0 has"):
        compiled(pool)(tf.ragged.constant(boxes), tf.ragged.constant(levels)).values.numpy()


@pytest.mark.parametrize(
    "outer", [derivatives.in_reverse, pytest.param(derivatives.forward, marks=pytest.mark.slow)]
)
def test_second_orders_compile_for_a_ratio_whose_twin_has_a_loop(outer, device):
    case = cases.small("deform_ps_roi_pool").replace(sampling_ratio=(3, 6))
    direction = {name: harness.random_like(case.arrays[name], 0) for name in case.differentiable}
    tensors = harness.tensors_of(case, "float64")
    with tf_roiops.portable():
        expected = derivatives.in_reverse(case, direction, **tensors)
    assert_same(compiled(lambda x: outer(case, direction, **x))(tensors), expected)


@pytest.mark.extended
def test_second_derivatives_of_boxes_compile_or_name_the_ratio_that_does():
    features = tf.constant(np.random.default_rng(0).standard_normal([1, 8, 8, 2], "f"))

    def second(ratio, **options):
        def run(boxes):
            crops = tf_roiops.roi_align(
                features, boxes, 2, sampling_ratio=ratio, box_gradients=True
            )
            return tf.gradients(tf.gradients(crops**2, boxes)[0] ** 2, boxes)[0]

        return tf.function(run, autograph=False, **options)(tf.constant([[0.3, 0.2, 4.1, 4.4]]))

    np.testing.assert_allclose(second(2, jit_compile=True), second(2), atol=1e-3)
    with pytest.raises(tf.errors.OpError, match="give_a_sampling_ratio"):
        second(0, jit_compile=True)
