"""How all box ops refuse wrong options, wrong shapes and bad boxes."""

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.boxes import layouts
from tests.boxes.cases import BOX_OPS, BOX_VARIANTS
from tests.support import cases, harness
from tests.support.mistakes import assert_refused_by_the_kernel, assert_refused_early

pytestmark = pytest.mark.usefixtures("cpu")

BAD_OPTIONS = {
    "output_size": [0, -1, (2, 0), (1, 2, 3), 2.5, "7", None],
    "data_format": ["channels_middle", 1],
    "box_format": ["xxyy", 3],
    "spatial_scale": [0.0, -1.0, np.nan, np.inf, "half"],
    "sampling_ratio": [-2, 1025, (2, 1025), 1.5, (1, 2, 3), 2**40],
    "mode": ["median"],
    "convention": ["caffe2"],
    "angle_unit": ["turns"],
    "group_size": [0, -1, (1, 2, 3)],
    "offset_scale": [np.nan, "small"],
    "canonical_size": [0, -224],
}
OPTION_MISTAKES = [
    pytest.param(variant, name, value, id=f"{variant}-{name}={value}")
    for variant in BOX_VARIANTS
    if "-" not in variant
    for name, values in BAD_OPTIONS.items()
    if name in cases.small(variant).options
    or name == "data_format"
    or (name == "box_format" and "rotated" not in variant)
    for value in values
]
POSITION_SENSITIVE = ["ps_roi_pool", "ps_roi_align", "deform_ps_roi_pool"]


@pytest.fixture(params=BOX_VARIANTS)
def case(request):
    return cases.small(request.param)


def changed(case, layout_name, **changes):
    """Returns the arguments for a layout, some of them passed through a function."""
    layout = layouts.make(layout_name, case)
    tensors = layout.pack(harness.tensors_of(layout.case))
    return tensors | {name: change(tensors.get(name)) for name, change in changes.items()}


def assert_box_is_refused(case, tensors, row, device):
    """The CPU names the box. A GPU cannot raise, so it fills that row, and no other, with NaN."""
    function = harness.function_of(case)
    if device == "cpu":
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"box {row}\b"):
            function(**tensors)
        return
    output = function(**tensors).numpy()
    assert np.isnan(output[row]).all()
    harness.assert_close(np.delete(output, row, 0), np.delete(case.output, row, 0))


def last_real_row(case):
    return np.flatnonzero(case.arrays["boxes"][:, 0] >= 0)[-1]


@pytest.mark.parametrize(("variant", "name", "value"), OPTION_MISTAKES)
def test_a_wrong_option_is_named(variant, name, value):
    case = cases.small(variant)
    assert_refused_early(harness.function_of(case, **{name: value}), harness.tensors_of(case), name)


@pytest.mark.parametrize("image_size", [None, 32, (32, 32, 3)])
def test_relative_boxes_need_a_height_and_a_width(image_size):
    case = cases.small("roi_align")
    function = harness.function_of(case, box_format="rel_xyxy", image_size=image_size)
    assert_refused_early(function, harness.tensors_of(case), "image_size")


@pytest.mark.parametrize(
    ("layout", "name", "change"),
    [
        ("index_column", "features", lambda x: harness.each(lambda x: x[0], x)),
        ("index_column", "features", lambda x: harness.each(lambda x: x[None], x)),
        ("index_column", "features", lambda x: harness.each(lambda x: tf.complex(x, x), x)),
        ("index_column", "features", lambda x: harness.each(tf.as_string, x)),
        ("index_column", "boxes", lambda x: x[0]),
        ("index_column", "boxes", lambda x: x[None, None]),
        ("index_column", "boxes", tf.as_string),
        ("index_column", "boxes", lambda x: tf.complex(x, x)),
        ("box_indices", "box_indices", lambda x: x[:, None]),
        ("box_indices", "box_indices", tf.as_string),
        ("box_indices", "boxes_per_image", lambda _: tf.constant([5, 6])),
        ("boxes_per_image", "boxes_per_image", lambda x: x[None]),
        ("boxes_per_image", "boxes_per_image", tf.as_string),
        ("batched", "box_indices", lambda _: tf.constant([0, 1])),
    ],
)
def test_a_wrong_rank_type_or_combination_is_named(case, layout, name, change):
    assert_refused_early(harness.function_of(case), changed(case, layout, **{name: change}), name)


@pytest.mark.parametrize(
    ("layout", "name", "change"),
    [
        pytest.param("index_column", "boxes", lambda x: x[:, :3], id="too_narrow"),
        pytest.param("index_column", "boxes", lambda x: tf.tile(x, [1, 2]), id="too_wide"),
        pytest.param("index_column", "boxes", lambda x: x[:, 1:], id="no_index_for_two_images"),
        pytest.param(
            "box_indices", "boxes", lambda x: tf.pad(x, [[0, 0], [1, 0]]), id="two_indices"
        ),
        pytest.param("box_indices", "box_indices", lambda x: x[1:], id="too_few_indices"),
        pytest.param(
            "boxes_per_image", "boxes_per_image", lambda x: tf.pad(x, [[0, 1]]), id="extra_count"
        ),
        pytest.param("padded", "boxes_per_image", lambda x: x[:1], id="missing_count"),
        pytest.param("batched", "boxes", lambda x: x[..., :3], id="batched_too_narrow"),
    ],
)
def test_a_wrong_size_is_named_as_soon_as_it_is_known(case, layout, name, change):
    function, tensors = harness.function_of(case), changed(case, layout, **{name: change})
    assert_refused_early(function, tensors, name)
    assert_refused_by_the_kernel(function, tensors, name)


@pytest.mark.parametrize("layout", ["list", "batched", "ragged"])
@pytest.mark.parametrize("batch", [1, 3])
def test_boxes_grouped_by_image_need_one_group_for_each_image(case, layout, batch):
    def resize(features):
        return harness.each(lambda x: tf.gather(x, [0] * batch), features)

    function, tensors = harness.function_of(case), changed(case, layout, features=resize)
    assert_refused_early(function, tensors, "boxes")
    assert_refused_by_the_kernel(function, tensors, "boxes")


@pytest.mark.parametrize("op", POSITION_SENSITIVE)
def test_channels_must_be_a_multiple_of_the_groups(op):
    case = cases.small(op)
    tensors = changed(case, "index_column", features=lambda x: x[..., :17])
    message = r"features.*\b17\b"
    assert_refused_early(harness.function_of(case), tensors, message)
    assert_refused_by_the_kernel(harness.function_of(case), tensors, message)


@pytest.mark.parametrize(
    ("variant", "name", "change"),
    [
        pytest.param("deform_ps_roi_pool", "offsets", lambda x: x[1:], id="offsets_for_too_few"),
        pytest.param("deform_ps_roi_pool", "offsets", lambda x: x[..., :3], id="odd_offsets"),
        pytest.param("deform_ps_roi_pool", "offsets", lambda x: x[..., :4], id="uneven_classes"),
        pytest.param("deform_ps_roi_pool", "offsets", lambda x: x[..., :0], id="no_classes"),
        pytest.param("deform_ps_roi_pool", "offsets", lambda x: x[:, :0], id="no_parts"),
        pytest.param("multilevel_roi_align-levels", "levels", lambda x: x[1:], id="too_few_levels"),
        pytest.param(
            "multilevel_roi_align", "features", lambda x: [*x[:2], x[2][:1]], id="uneven_batches"
        ),
        pytest.param(
            "multilevel_roi_align",
            "features",
            lambda x: [*x[:2], x[2][..., 1:]],
            id="uneven_depths",
        ),
    ],
)
def test_sizes_must_agree_between_arguments(variant, name, change):
    case = cases.small(variant)
    function, tensors = harness.function_of(case), changed(case, "index_column", **{name: change})
    assert_refused_early(function, tensors, name)
    assert_refused_by_the_kernel(function, tensors, name)


@pytest.mark.parametrize("index", [2, -2, 0.5, -0.5, 2**32, np.nan, np.inf])
def test_a_bad_index_column_is_refused(case, index, device):
    bad = layouts.with_box_entries(case, (7, 0), index)
    assert_box_is_refused(case, harness.tensors_of(bad), 7, device)


@pytest.mark.parametrize("index", [2, -2, 2**32, 2**32 - 1, -(2**63)])
def test_bad_box_indices_are_refused_rather_than_wrapped(case, index, device):
    indices = case.arrays["boxes"][:, 0].astype(np.int64)
    indices[7] = index
    tensors = changed(case, "box_indices", box_indices=lambda _: tf.constant(indices))
    assert_box_is_refused(case, tensors, 7, device)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e9, -1e9])
@pytest.mark.parametrize("column", [1, 2, 3, 4])
def test_a_coordinate_that_is_nan_or_out_of_range_is_refused(case, column, value, device):
    row = last_real_row(case)
    bad = layouts.with_box_entries(case, (row, column), value)
    assert_box_is_refused(case, harness.tensors_of(bad), row, device)


@pytest.mark.parametrize("angle", [np.nan, np.inf])
def test_an_angle_that_is_not_finite_is_refused(angle, device):
    case = cases.small("roi_align_rotated")
    row = last_real_row(case)
    bad = layouts.with_box_entries(case, (row, 5), angle)
    assert_box_is_refused(case, harness.tensors_of(bad), row, device)


@pytest.mark.parametrize("level", [-1, 3, 2**32])
def test_a_level_out_of_range_is_refused(level, device):
    case = cases.small("multilevel_roi_align-levels")
    row, levels = last_real_row(case), case.arrays["levels"].astype(np.int64)
    levels[row] = level
    assert_box_is_refused(case, harness.tensors_of(case.replace(levels=levels)), row, device)


def test_a_bad_box_is_named_from_inside_a_graph(case):
    tensors = harness.tensors_of(layouts.with_box_entries(case, (7, 0), 2))
    assert_refused_by_the_kernel(harness.function_of(case), tensors, r"box 7\b")


@pytest.mark.parametrize(
    ("layout", "change"),
    [
        pytest.param("boxes_per_image", [1, 0], id="too_many"),
        pytest.param("boxes_per_image", [0, -1], id="too_few"),
        pytest.param("boxes_per_image", [100, -100], id="negative"),
        pytest.param("boxes_per_image", [2**32, 0], id="right_if_cut_to_32_bits"),
        pytest.param("padded", [100, 0], id="more_than_the_rows"),
        pytest.param("padded", [0, -100], id="negative_rows"),
    ],
)
def test_counts_that_do_not_fit_the_boxes_are_refused(case, layout, change):
    tensors = changed(case, layout, boxes_per_image=lambda x: tf.cast(x, tf.int64) + change)
    with pytest.raises(tf.errors.InvalidArgumentError, match="boxes_per_image"):
        harness.function_of(case)(**tensors)


@pytest.mark.parametrize("size", [2**22, 2**31 - 1, 2**32 + 1])
def test_an_output_too_large_to_exist_is_an_error(case, size):
    options = {"group_size": 1} if "group_size" in case.options else {}
    function = harness.function_of(case, output_size=size, **options)
    errors = ValueError, tf.errors.InvalidArgumentError, tf.errors.ResourceExhaustedError
    with pytest.raises(errors):
        function(**harness.tensors_of(case))


@pytest.mark.parametrize("op", BOX_OPS)
def test_strides_given_as_scales_get_a_warning(op):
    case = cases.small(op)
    wrong = {"spatial_scale": 16}
    if op.startswith("multilevel"):
        case = case.with_maps(dict(enumerate(case.maps)))
        wrong = {"spatial_scales": {0: 4, 1: 8, 2: 16}}
    with pytest.warns(UserWarning, match=r"looks like a stride.*give 1 / ") as caught:
        getattr(tf_roiops, op)(**case.arrays, **case.options | wrong)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("variant", ["ps_roi_pool", "deform_ps_roi_pool"])
def test_channels_in_the_wrong_place_point_to_data_format(variant):
    case = cases.small(variant)
    name = "offsets" if "offsets" in case.arrays else "features"
    array = np.zeros((11, 3, 3, 2) if name == "offsets" else (2, 7, 7, 18), "float32")
    tensors = harness.tensors_of(case.replace(**{name: np.moveaxis(array, 3, 1)}))
    assert_refused_early(harness.function_of(case), tensors, f"channels of {name} .*data_format")
