"""What is particular to the twins of the box ops."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.boxes import layouts
from tests.boxes.cases import BOX_VARIANTS
from tests.boxes.edge_cases import slice_features, with_corners
from tests.support import cases, harness
from tests.support.harness import assert_all_zero
from tests.support.processes import start_python

RAMP = np.arange(1, 37, dtype=np.float32).reshape(1, 6, 6, 1)


pytestmark = pytest.mark.usefixtures("portable")


@pytest.fixture(params=BOX_VARIANTS)
def box_case(request):
    return cases.small(request.param)


@pytest.mark.parametrize("layout", ["padded", "box_indices"])
def test_ranks_may_be_unknown_too(layout):
    made = layouts.make(layout, cases.small("roi_align").replace(sampling_ratio=1))
    case, tensors = made.case, made.pack(harness.tensors_of(made.case))
    output = harness.trace(harness.function_of(case), tensors, lambda *_: None)(**tensors)
    harness.assert_close(tf.reshape(output, case.output.shape), case.output)


@pytest.mark.parametrize("name", layouts.NAMES)
@pytest.mark.parametrize("variant", ["deform_ps_roi_pool", "multilevel_roi_align-levels"])
def test_every_box_layout(variant, name):
    layout = layouts.make(name, cases.small(variant), np.int64)
    harness.check(layout.case, function=layout.flat_function(harness.function_of(layout.case)))


def test_a_fixed_ratio_too_large_to_unroll():
    harness.check(cases.small("deform_ps_roi_pool").replace(sampling_ratio=(3, 6)), "float64")


def test_shapes_and_mistakes_in_them_are_found_while_tracing():
    pool = tf.function(lambda x, boxes: tf_roiops.ps_roi_pool(x, boxes, 2), autograph=False)
    boxes = tf.TensorSpec([None, 7, 4])
    traced = pool.get_concrete_function(tf.TensorSpec([3, None, None, 8]), boxes)
    assert traced.output_shapes == [3, 7, 2, 2, 2]
    with pytest.raises(ValueError, match="features has 9 channels"):
        pool.get_concrete_function(tf.TensorSpec([3, None, None, 9]), boxes)


@pytest.mark.parametrize(
    ("variant", "name", "change", "message"),
    [
        ("multilevel_roi_align-levels", "levels", lambda x: x[:1], "levels must have"),
        ("multilevel_roi_align", "features", lambda x: [*x[:-1], x[-1][:1]], "features must have"),
        ("ps_roi_pool", "boxes", lambda x: x[:, 1:], "boxes must have"),
    ],
)
def test_a_wrong_size_that_shows_only_at_run_time_is_refused(variant, name, change, message):
    case = cases.small(variant)
    tensors = harness.tensors_of(case)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        harness.with_unknown_sizes(harness.function_of(case))(
            **tensors | {name: change(tensors[name])}
        )


def test_a_bad_box_gives_a_row_of_nan_and_padding_a_row_of_zeros(box_case):
    boxes = box_case.arrays["boxes"].copy()
    boxes[:7, 0] = 2, -2, 0.5, np.nan, 0, 0, -1
    boxes[4, -1], boxes[5, 1], boxes[6, 1:] = np.nan, 1e30, np.nan
    output, gradients = harness.run_case(
        box_case.replace(boxes=boxes), grad_output=box_case.grad_output
    )
    assert np.isnan(output[:6]).all()
    without = layouts.with_box_entries(box_case, np.s_[:7, 0], -1)
    harness.assert_close(output[6:], without.output[6:])
    tf.nest.map_structure(harness.assert_close, gradients, without.gradients)


@pytest.mark.parametrize(
    ("leading", "arguments", "bad"),
    [
        ([2], {"box_indices": [2**32, 1]}, [True, False]),
        ([2], {"levels": [0, 1], "box_indices": [0, 1]}, [False, True]),
        ([2], {"boxes_per_image": [1, 0]}, [True, True]),
        ([2], {"boxes_per_image": [-1, 3]}, [True, True]),
        ([2, 1], {"boxes_per_image": [2, 1]}, [True, False]),
    ],
)
def test_bad_indices_levels_and_counts_give_nan(leading, arguments, bad):
    boxes = tf.broadcast_to([0.0, 0, 2, 2], [*leading, 4])
    output = tf_roiops.multilevel_roi_align(
        [tf.ones([2, 3, 3, 1])], boxes, 1, spatial_scales=[1], **arguments
    )
    np.testing.assert_array_equal(output.numpy().ravel(), np.where(bad, np.nan, 1))


def test_empty_tensors_give_zeros(box_case):
    count, *bins, channels = box_case.output.shape
    assert_all_zero(layouts.take_rows(box_case, []), (0, *bins, channels))
    assert_all_zero(slice_features(box_case, np.s_[..., :0]), (count, *bins, 0))
    assert_all_zero(slice_features(box_case, np.s_[:, :0]), box_case.output.shape)
    padding = layouts.with_box_entries(box_case, np.s_[:, 0], -1)
    assert_all_zero(slice_features(padding, np.s_[:0]), box_case.output.shape)


@pytest.mark.parametrize("variant", ["roi_align", "roi_align-max", "roi_align_rotated", "roi_pool"])
def test_samples_far_from_the_map_are_skipped(variant):
    case = slice_features(cases.small(variant), np.s_[:, :3, :2])
    harness.check(
        with_corners(case, [[-90.3, -70.1, 81.2, 100.7], [0.2, -9.4, 1.3, 310.1]]), "float64"
    )
    # Visiting the 10^12 samples of this box would never end.
    huge = with_corners(case, [[-5e5, -5e5, 5e5, 5e5]])
    assert np.isfinite(harness.function_of(huge)(**huge.arrays)).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_an_offset_that_is_not_finite_gives_nan_and_a_huge_one_zero(value):
    expected = [np.nan if value != 3e38 else 0, 1]
    ones, offsets = tf.ones([1, 1, 2, 1]), np.float32([[[[0, value], [0, 0]]]])
    pooled = tf_roiops.deform_ps_roi_pool(ones, [[0, 0, 1, 0]], offsets, (1, 2), group_size=1)
    np.testing.assert_array_equal(pooled[0, 0, :, 0], expected)


@pytest.mark.parametrize(
    "pool",
    [
        lambda features: tf_roiops.roi_pool(features, [[1, 1, 4, 4]], 1),
        lambda features: tf_roiops.roi_align(features, [[1, 1, 5, 5]], 1, mode="max"),
        lambda features: tf_roiops.roi_align(
            features, [[1, 1, 5, 5]], 1, mode="max", sampling_ratio=4
        ),
    ],
    ids=["roi_pool", "adaptive", "fixed"],
)
@pytest.mark.parametrize("peak", [99, np.inf])
def test_the_first_of_equal_maxima_gets_the_gradient(pool, peak):
    features = RAMP.copy()
    features[0, [2, 2, 3], [3, 4, 1]] = peak
    output, gradients = harness.run(pool, {"features": tf.constant(features)}, ["features"])
    assert output.item() == peak
    np.testing.assert_array_equal(gradients["features"], RAMP[0, 2, 3] == RAMP)


def test_graph_optimisers_do_not_move_bin_edges():
    # In float32, 21 times the reciprocal of 7 is more than 3.
    ramp = tf.range(64.0)[None, None, :, None]
    boxes = tf.constant([[0.0, 0, 7 * width - 1, 0] for width in range(1, 9)])
    pooled = tf.function(lambda boxes: tf_roiops.roi_pool(ramp, boxes, (1, 7)))(boxes)
    np.testing.assert_array_equal(pooled[:, 0, :, 0], np.outer(range(1, 9), range(1, 8)) - 1)


def test_sums_of_16_bit_gradients_are_in_float32():
    # In bfloat16 a running sum stops growing after 256 equal terms.
    _, gradients = harness.run(
        lambda features: tf_roiops.roi_align(features, [[0, 0, 1, 1]] * 600, 1),
        {"features": tf.ones([1, 1, 1, 1], tf.bfloat16)},
        ["features"],
    )
    assert gradients["features"].item() == 600


def test_a_fixed_ratio_compiles_with_xla():
    case = cases.small("roi_align").replace(sampling_ratio=1)
    function = harness.function_of(case)
    compiled = tf.function(lambda **tensors: function(**tensors), jit_compile=True)
    harness.check(case, function=compiled)


BOX_HEAD = """
import numpy as np, tensorflow as tf, tf_roiops

rng = np.random.default_rng(0)
features = tf.random.normal([2, 100, 168, 256])
corners = rng.uniform(0, 570, (2, 512, 2))
boxes = tf.constant(np.concatenate([corners, corners + rng.uniform(56, 224, corners.shape)], -1))

def step(features, boxes):
    with tf.GradientTape() as tape:
        tape.watch(features)
        output = tf_roiops.roi_align(features, boxes, 7, spatial_scale=1 / 8, sampling_ratio=2)
    return output, tape.gradient(output, features, output)

with tf_roiops.portable():
    tf.function(step)(features, boxes)
# getrusage would include the peak of the process that started this one.
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.extended
def test_a_box_head_trains_in_a_process_of_two_gigabytes():
    process = start_python("-c", BOX_HEAD)
    kibibytes, errors = process.communicate()
    assert process.returncode == 0, errors
    assert int(kibibytes) * 1024 < 2e9


@pytest.mark.parametrize("variant", ["roi_align", "roi_align-max", "roi_pool"])
def test_large_boxes_are_cut_into_runs_beside_small_ones(variant):
    case = cases.get(variant, "large0")
    boxes = np.float32([[0, 1, 2, 68, 39], [1, 3, 3, 6, 7], [1, -9, 0, 50, 33], [-1, 0, 0, 9, 9]])
    arrays = {"features": np.round(case.maps[..., :3]), "boxes": boxes}
    options = {"output_size": (1, 2)} | {x: case.options[x] for x in case.options.keys() & {"mode"}}
    harness.check(cases.of(case.op, arrays, options))
