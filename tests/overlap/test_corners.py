"""Between rotated boxes and their corners."""

import keras
import numpy as np
import pytest

import tf_roiops
from tests.overlap import reference
from tests.support import harness
from tests.support.framework import compiled, constant, tf, with_gradients
from tests.support.xla import needs_xla
from tf_roiops import enclosing_rotated_box, rotated_box_corners

pytestmark = pytest.mark.usefixtures("cpu")
each_way = pytest.mark.parametrize("clockwise", [False, True])


def wide_boxes(half_turn=np.pi):
    low, high = [0, 0, 20, 2, -half_turn / 2], [900, 900, 60, 19, half_turn / 2]
    return np.random.default_rng(0).uniform(low, high, (3, 7, 5))


@each_way
@pytest.mark.parametrize(("angle_unit", "half_turn"), [("radians", np.pi), ("degrees", 180)])
def test_float64_corners_in_any_order_give_their_box_back(clockwise, angle_unit, half_turn):
    boxes, angles = wide_boxes(half_turn), {"clockwise": clockwise, "angle_unit": angle_unit}
    corners = np.array(rotated_box_corners(boxes, **angles))
    np.testing.assert_allclose(corners[1, 2], reference.corners(boxes[1, 2], **angles))
    np.testing.assert_allclose(enclosing_rotated_box(corners[:, :, [2, 0, 3, 1]], **angles), boxes)


@each_way
def test_the_enclosing_box_crops_its_object(clockwise):
    y, x = np.mgrid[:64, :64] + 0.5
    image = (abs(x - y) < 6) & (abs(x + y - 64) < 40)
    box = enclosing_rotated_box([[14, 10], [10, 14], [50, 54], [54, 50]], clockwise=clockwise)
    crop = tf_roiops.roi_align_rotated(image[None, ..., None], box[None], 4, clockwise=clockwise)
    assert np.mean(crop) > 0.95


@each_way
@pytest.mark.parametrize(
    ("points", "box"),
    [
        ([[3, 4]], [3, 4, 0, 0, 0]),
        ([[3, 4]] * 4, [3, 4, 0, 0, 0]),
        ([[0, 0], [0, 0], [0, 6], [0, 2]], [0, 3, 6, 0, -90]),
        ([[0, 0], [2, 0], [2, 6], [0, 6]], [1, 3, 6, 2, -90]),
        ([[6, 2], [0, 2], [0, 0], [6, 0], [3, 1]], [3, 1, 6, 2, 0]),
    ],
)
def test_points_lines_and_upright_boxes(points, box, clockwise):
    np.testing.assert_allclose(
        enclosing_rotated_box(points, clockwise=clockwise, angle_unit="degrees"), box, atol=1e-6
    )


def test_nan_spoils_only_its_own_box():
    corners = np.array(rotated_box_corners(wide_boxes()[0]))
    corners[0, 2, 1] = np.nan
    boxes = np.array(enclosing_rotated_box(corners))
    assert np.isnan(boxes[0]).all() and np.isfinite(boxes[1:]).all()


def there_and_back(boxes):
    return enclosing_rotated_box(rotated_box_corners(boxes))


@pytest.mark.parametrize(
    "wrap",
    [
        pytest.param(harness.with_unknown_sizes, marks=pytest.mark.tensorflow),
        pytest.param(compiled, marks=needs_xla),
    ],
)
def test_both_run_in_a_graph(wrap):
    boxes = constant(np.float32(wide_boxes()))
    np.testing.assert_allclose(wrap(there_and_back)(boxes=boxes), boxes, atol=1e-3)
    assert wrap(there_and_back)(boxes=boxes[:, :0]).shape == (3, 0, 5)


@pytest.mark.extended
@pytest.mark.parametrize("export", ["export_onnx", "export_litert"])
def test_both_convert(export, tmp_path):
    errors = getattr(tf_roiops, export)(
        tf.function(there_and_back, autograph=False),
        tmp_path / "model",
        input_signature=[tf.TensorSpec([None, None, 5])],
        example_inputs=[[np.float32(wide_boxes())], [np.zeros((3, 0, 5), "f")]],
    )
    assert max(errors.values()) < 1e-5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rotated_box_corners(np.ones((3, 4))), r"boxes must have shape \[..., 5\]"),
        (lambda: rotated_box_corners(np.ones(5, "float16")), "boxes is in float16"),
        (lambda: rotated_box_corners(keras.Input((5,))), "inside a layer"),
        (lambda: enclosing_rotated_box(np.ones((3, 8))), "Reshape rows of 8"),
        (lambda: enclosing_rotated_box(np.ones((33, 2))), "from 1 to 32"),
        (lambda: enclosing_rotated_box(np.ones((4, 2)), angle_unit="turns"), "angle_unit"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(harness.MISTAKE, match=message):
        call()


def test_a_contour_from_opencv_is_not_read_as_single_points():
    contour = np.int32([[[0, 0]], [[4, 0]], [[4, 2]], [[0, 2]]])
    with pytest.raises(ValueError, match=r"points\[:, 0\]"):
        enclosing_rotated_box(contour)
    np.testing.assert_allclose(enclosing_rotated_box(contour[:, 0]), [2, 1, 4, 2, 0], atol=1e-6)


@pytest.mark.parametrize("sides", [(8, 20), (20, 8)])
@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 2])
def test_the_angle_keeps_its_gradient_when_upright(sides, angle):
    box = constant([50.0, 40, *sides, angle])
    _, gradient = with_gradients(lambda x: there_and_back(x)[4], box)
    np.testing.assert_allclose(gradient, [0, 0, 0, 0, 1], atol=1e-3)


def test_the_least_area_is_found_among_repeated_and_inner_points_in_float64():
    points = np.random.default_rng(0).integers(0, 5, (400, 7, 2)).astype("f8")
    points[:20, :, 1] = 2 * points[:20, :, 0]
    turns = np.arctan2(*np.mgrid[-8:9, 0:9].reshape(2, -1))
    along, across = (points @ np.stack([np.cos(x), np.sin(x)]) for x in (turns, turns + np.pi / 2))
    least = (np.ptp(along, axis=1) * np.ptp(across, axis=1)).min(1)
    boxes = np.array(enclosing_rotated_box(points))
    np.testing.assert_allclose(boxes[:, 2] * boxes[:, 3], least, atol=1e-9)


@pytest.mark.tensorflow
def test_no_tensor_grows_with_the_cube_of_the_points():
    graph = (
        tf.function(enclosing_rotated_box).get_concrete_function(tf.TensorSpec([3, 32, 2])).graph
    )
    sizes = [x.shape.num_elements() for op in graph.get_operations() for x in op.outputs]
    assert max(sizes) == 3 * 32 * 32
