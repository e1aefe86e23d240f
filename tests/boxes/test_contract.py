"""What all box ops accept: each layout, box format and type, and sizes unknown to a graph."""

import numpy as np
import pytest
import tensorflow as tf

from tests.boxes import layouts
from tests.boxes.cases import BOX_VARIANTS
from tests.support import cases, harness

# Shared code reads layouts and formats, so a test takes each op and each layout once.
pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.covers]

UPRIGHT = [variant for variant in BOX_VARIANTS if "rotated" not in variant]
IMAGE_SIZE = (48, 80)
FORMATS = {
    "xyxy": lambda x1, y1, x2, y2: (x1, y1, x2, y2),
    "yxyx": lambda x1, y1, x2, y2: (y1, x1, y2, x2),
    "xywh": lambda x1, y1, x2, y2: (x1, y1, x2 - x1, y2 - y1),
    "center_xywh": lambda x1, y1, x2, y2: ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1),
    "center_yxhw": lambda x1, y1, x2, y2: ((y1 + y2) / 2, (x1 + x2) / 2, y2 - y1, x2 - x1),
}
RELATIVE_FORMATS = ("rel_xyxy", "rel_yxyx", "rel_xywh", "rel_center_xywh")


@pytest.fixture(params=BOX_VARIANTS)
def case(request):
    return cases.small(request.param)


def check_layout(layout, function=None):
    function = function or harness.function_of(layout.case)
    harness.check(layout.case, function=layout.flat_function(function))


def in_format(case, box_format):
    """Returns the case with its boxes rewritten; its reference answer then means nothing."""
    corners = case.arrays["boxes"][:, 1:].astype(np.float64)
    if box_format in RELATIVE_FORMATS:
        corners /= IMAGE_SIZE[::-1] * 2
    columns = FORMATS[box_format.removeprefix("rel_")](*corners.T)
    return layouts.with_box_entries(case, np.s_[:, 1:], np.transpose(columns))


@pytest.mark.covers("case name")
@pytest.mark.parametrize("name", layouts.NAMES)
def test_each_layout_gives_the_rows_of_its_boxes(case, name):
    check_layout(layouts.make(name, case))


@pytest.mark.parametrize("name", layouts.NAMES)
def test_each_layout_works_in_a_graph_with_every_size_unknown(case, name):
    layout = layouts.make(name, case)
    check_layout(layout, harness.with_unknown_sizes(harness.function_of(layout.case)))


@pytest.mark.parametrize("name", ["box_indices", "boxes_per_image", "padded"])
def test_indices_and_counts_may_be_int64(case, name):
    check_layout(layouts.make(name, case, np.int64))


@pytest.mark.parametrize("name", ["boxes_per_image", "list", "padded", "ragged"])
@pytest.mark.parametrize("image", [0, 1])
def test_an_image_may_have_no_boxes(case, name, image):
    case = layouts.take_rows(case, np.flatnonzero(case.arrays["boxes"][:, 0] != image))
    check_layout(layouts.make(name, case))


@pytest.mark.parametrize("name", ["index_column", "box_indices", "list", "padded"])
def test_numpy_arrays_serve_as_well_as_tensors(case, name):
    layout = layouts.make(name, case)
    arrays = tf.nest.map_structure(np.array, layout.pack(harness.tensors_of(layout.case)))
    output = harness.function_of(case)(**arrays).numpy()
    harness.assert_close(output.reshape(layout.case.output.shape), layout.case.output)


@pytest.mark.parametrize("name", ["index_column", "boxes_per_image", "batched", "one_image"])
def test_boxes_and_counts_may_be_nested_lists(case, name):
    layout = layouts.make(name, case)
    lists = {key: x.numpy().tolist() for key, x in layout.arguments.items()}
    check_layout(layout._replace(arguments=lists))


def test_variables_serve_as_well_as_tensors(case):
    variables = tf.nest.map_structure(tf.Variable, harness.tensors_of(case))
    harness.check(case, tensors=variables)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "float64"])
def test_boxes_may_be_integers_or_float64(case, dtype):
    whole = np.round(abs(case.arrays["boxes"]))  # small enough for every type to hold
    function, tensors = harness.function_of(case), harness.tensors_of(case)
    output = function(**tensors | {"boxes": tf.constant(whole.astype(harness.as_numpy(dtype)))})
    assert output.dtype == tf.float32
    harness.assert_close(output, function(**tensors | {"boxes": whole}))


@pytest.mark.parametrize("box_format", [*FORMATS, *RELATIVE_FORMATS])
@pytest.mark.parametrize("variant", UPRIGHT)
def test_each_box_format_means_the_same_box(variant, box_format):
    case = cases.small(variant)
    size = {"image_size": IMAGE_SIZE} if box_format in RELATIVE_FORMATS else {}
    function = harness.function_of(case, box_format=box_format, **size)
    harness.check(case, function=function, tensors=harness.tensors_of(in_format(case, box_format)))


@pytest.mark.parametrize("name", ["list", "padded", "ragged"])
@pytest.mark.parametrize("variant", UPRIGHT)
def test_a_box_format_applies_in_other_layouts(variant, name):
    case = cases.small(variant)
    arguments = layouts.make(name, in_format(case, "rel_yxyx")).arguments
    function = harness.function_of(case, box_format="rel_yxyx", image_size=IMAGE_SIZE)
    check_layout(layouts.make(name, case)._replace(arguments=arguments), function)


@pytest.mark.parametrize("as_pair", [False, True], ids=["vector", "pair_of_scalars"])
@pytest.mark.parametrize("variant", UPRIGHT)
def test_image_size_may_be_known_only_at_run_time(variant, as_pair):
    case = cases.small(variant)
    size = tuple(map(tf.constant, IMAGE_SIZE)) if as_pair else tf.constant(IMAGE_SIZE)
    tensors = harness.tensors_of(in_format(case, "rel_xywh")) | {"image_size": size}
    traced = harness.trace(harness.function_of(case, box_format="rel_xywh"), tensors)
    harness.assert_close(traced(**tensors), case.output)


@pytest.mark.parametrize("data_format", ["NCHW", "nchw", "Channels_First"])
def test_channels_first_has_other_spellings(case, data_format):
    harness.check(case, function=harness.through_channels_first(case, data_format))


def test_channels_first_works_with_every_size_unknown(case):
    function = harness.through_channels_first(case, wrap=harness.with_unknown_sizes)
    harness.check(case, function=function)


@pytest.mark.parametrize("name", ["padded", "ragged"])
def test_channels_first_keeps_the_leading_dimensions_of_the_boxes(case, name):
    layout = layouts.make(name, case)
    tensors = harness.tensors_of(layout.case)
    for key in tensors.keys() & {"features", "offsets"}:
        tensors[key] = harness.each(lambda x: tf.transpose(x, [0, 3, 1, 2]), tensors[key])
    function = layout.flat_function(harness.function_of(case, data_format="channels_first"))
    harness.assert_close(function(**tensors), layout.case.output.transpose(0, 3, 1, 2))


def test_strings_may_be_in_any_case(case):
    options = {key: x.upper() for key, x in case.options.items() if isinstance(x, str)}
    if "rotated" not in case.op:
        options["box_format"] = "XYXY"
    harness.check(case, function=harness.function_of(case, data_format="nhwc", **options))


def test_name_labels_the_op_in_a_graph(case):
    traced = harness.trace(harness.function_of(case, name="head"), harness.tensors_of(case))
    assert traced.graph.outputs[0].op.inputs[0].name.startswith("head")


@pytest.mark.parametrize("name", layouts.NAMES)
def test_the_static_shape_needs_neither_the_batch_nor_the_size_of_the_map(case, name):
    layout = layouts.make(name, case)

    def shape_of(key, x):
        return [None, None, None, x.shape[3]] if key == "features" else x.shape

    tensors = layout.pack(harness.tensors_of(layout.case))
    output = harness.trace(harness.function_of(case), tensors, shape_of).structured_outputs
    assert output.shape.as_list() == [*layout.leading, *case.output.shape[1:]]


@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_the_static_shape_keeps_the_bins_when_nothing_else_is_known(case, data_format):
    function = harness.function_of(case, data_format=data_format)
    traced = harness.trace(function, harness.tensors_of(case), lambda _, x: [None] * x.shape.rank)
    expected = [None, 3, 2, None] if data_format == "channels_last" else [None, None, 3, 2]
    assert traced.output_shapes.as_list() == expected


def test_the_gradient_has_the_static_shape_of_the_features(case):
    def gradient(**tensors):
        return tf.gradients(harness.function_of(case)(**tensors), tensors["features"])

    traced = harness.trace(gradient, harness.tensors_of(case), lambda _, x: [None, *x.shape[1:]])
    expected = [[None, *x.shape[1:]] for x in tf.nest.flatten(case.arrays["features"])]
    assert [shape.as_list() for shape in traced.output_shapes] == expected
