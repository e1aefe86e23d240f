"""Maps of up to four channels have loops of their own on the CPU."""

import numpy as np
import pytest

from tests.support import cases, harness
from tests.support.family import values
from tf_roiops._core import instruction_sets

RULES = {
    "bilinear": ("bilinear", (9, 13)),
    "nearest": ("nearest", (9, 13)),
    "bicubic": ("bicubic", (9, 13)),
    "trilinear": ("bilinear", (3, 5, 6)),
    "nearest_in_a_volume": ("nearest", (3, 5, 6)),
    "one_row": ("bilinear", (1, 11)),
    "one_slice": ("bilinear", (1, 2, 2)),
    "bicubic_on_two_rows": ("bicubic", (2, 4)),
    "bicubic_on_three_columns": ("bicubic", (5, 3)),
}
each_rule = pytest.mark.parametrize("rule", RULES)
each_padding = pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
each_depth = pytest.mark.parametrize("depth", [1, 2, 3, 4])
each_set = pytest.mark.parametrize("instruction_set", instruction_sets.available())
pytestmark = pytest.mark.usefixtures("cpu")


def thin_case(rule, padding, depth, sides=None):
    """Has 300 samples in an image. The first 100 lie well inside it, and many others miss it."""
    rng, (mode, own_sides) = np.random.default_rng(depth), RULES[rule]
    sides = sides or own_sides
    grid = rng.integers(-100, 101, (2, 300, len(sides))) / 64
    grid[:, :100] /= 4
    arrays = {"features": values(rng, (2, *sides, depth)), "grid": np.float32(grid)}
    options = {"mode": mode, "padding_mode": padding, "align_corners": depth % 2 == 0}
    return cases.of("grid_sample", arrays, options)


@pytest.mark.covers(
    "rule depth dtype", "rule padding instruction_set", "depth dtype instruction_set"
)
@each_rule
@each_padding
@each_depth
@each_set
@pytest.mark.parametrize("dtype", harness.FLOAT_TYPES)
def test_results_are_the_references(rule, padding, depth, dtype, instruction_set):
    with instruction_sets.force(instruction_set):
        harness.check(thin_case(rule, padding, depth), dtype)


@pytest.mark.covers("rule depth", "depth instruction_set")
@each_rule
@each_depth
@each_set
def test_bytes_give_the_bits_that_floats_give(rule, depth, instruction_set):
    case = thin_case(rule, "zeros", depth).with_bytes()
    with instruction_sets.force(instruction_set):
        np.testing.assert_array_equal(harness.output_of(case, "uint8"), harness.output_of(case))


@pytest.mark.covers("rule padding", "rule depth", "spoiled instruction_set", "spoiled rule")
@each_rule
@each_padding
@each_depth
@each_set
@pytest.mark.parametrize("spoiled", ["features", "grid", "grad"])
def test_nan_goes_where_it_goes_on_a_wide_map(rule, padding, depth, spoiled, instruction_set):
    case, rng = thin_case(rule, padding, depth), np.random.default_rng(0)
    arrays = {name: x.copy() for name, x in (case.arrays | {"grad": case.grad_output}).items()}
    arrays[spoiled][0][rng.random(arrays[spoiled].shape[1:]) < 0.03] = np.nan
    arrays[spoiled][1].flat[1] = np.nan

    def results(channels):
        features, grad = (
            np.concatenate([x, np.zeros((*x.shape[:-1], channels - depth), x.dtype)], -1)
            for x in (arrays["features"], arrays["grad"])
        )
        output, gradients = harness.run_case(
            case.replace(features=features, grid=arrays["grid"]), grad_output=grad
        )
        return output[..., :depth], gradients["features"][..., :depth], gradients["grid"]

    with instruction_sets.force(instruction_set):
        for thin, wide in zip(results(depth), results(5), strict=True):
            np.testing.assert_allclose(thin, wide, atol=1e-3, equal_nan=True)


def off_map_case(rule, depth):
    """Has 1100 samples in an image, nearly all far off the map.

    In the first image, every 23rd sample is near an edge, so it is the only one in its vector. They
    go from 2.5 pixels outside to half a pixel inside. The second image has no such samples.
    """
    rng, (mode, sides) = np.random.default_rng(depth), RULES[rule]
    last = np.array(sides[::-1]) - 1
    grid = rng.integers(0, 4 * last + 1, (2, 1100, len(sides))) / 4
    for image, sample in np.ndindex(2, 1100):
        step, later = divmod(sample, 23)
        near = not image and not later
        axis = step // 2 % len(sides) if near else rng.integers(len(sides))
        beyond = (2.5, 2, 1.75, 1.25, 1, 0.75, 0.5, 0.25, 0, -0.5)[step // 2 // len(sides) % 10]
        beyond = beyond if near else rng.choice([3, 40, 1e30])
        grid[image, sample, axis] = last[axis] + beyond if step % 2 else -beyond
    arrays = {"features": values(rng, (2, *sides, depth)), "grid": np.float32(grid)}
    return cases.of("grid_sample", arrays, {"mode": mode, "coordinates": "pixels"})


# Five channels take the wide path.
thin_and_wide = pytest.mark.parametrize("depth", [1, 2, 3, 4, 5])


@pytest.mark.covers("rule instruction_set", "rule depth", "depth dtype", "depth data_format")
@each_rule
@thin_and_wide
@each_set
@pytest.mark.parametrize("dtype", harness.FLOAT_TYPES)
@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_samples_at_the_edge_count_among_many_off_the_map(
    rule, depth, dtype, data_format, instruction_set
):
    case = off_map_case(rule, depth)
    function = harness.through_channels_first(case) if data_format == "channels_first" else None
    with instruction_sets.force(instruction_set):
        harness.check(case, dtype, function)


@pytest.mark.covers("rule depth spoiled", "spoiled dtype instruction_set")
@pytest.mark.parametrize("rule", ["bilinear", "nearest", "bicubic", "trilinear"])
@thin_and_wide
@each_set
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("spoiled", ["grid", "grad"])
def test_what_is_not_finite_spoils_only_its_own_sample_off_the_map(
    rule, depth, dtype, spoiled, instruction_set
):
    case = off_map_case(rule, depth)
    arrays = {"grid": case.arrays["grid"].copy(), "grad": case.grad_output.copy()}
    output, by_grid = case.output.copy(), case.gradients["grid"].copy()
    for n, sample in enumerate([1, 70, 255, 256, 600, 1099]):
        spoiled_samples = arrays[spoiled][:, sample]
        spoiled_samples[:, n % spoiled_samples.shape[1]] = (np.nan, np.inf, -np.inf)[n % 3]
        output[:, sample] = np.nan if spoiled == "grid" else 0
        by_grid[:, sample] = 0 if rule == "nearest" else np.nan

    with instruction_sets.force(instruction_set):
        got, gradients = harness.run_case(case.replace(grid=arrays["grid"]), dtype, arrays["grad"])
    np.testing.assert_allclose(got, output, atol=1e-4)
    np.testing.assert_allclose(gradients["grid"], by_grid, atol=1e-4)
    np.testing.assert_allclose(gradients["features"], case.gradients["features"], atol=1e-4)


@pytest.mark.parametrize("width", [2, 5, 16, 37, 300])
def test_a_flow_follows_rows_of_any_width(width):
    rng = np.random.default_rng(width)
    flow = np.float32(rng.integers(-40, 41, (2, 9, width, 2)) / 16)
    arrays = {"image": values(rng, (2, 9, width, 2)), "flow": flow}
    harness.check(cases.of("dense_image_warp", arrays, {}))


@each_depth
def test_a_gradient_of_several_bands_is_the_forward_passes_adjoint(depth):
    case = thin_case("bilinear", "zeros", depth, sides=(400, 700))
    case = case.replace(grid=np.float32(np.random.default_rng(0).uniform(-1, 1, (2, 9000, 2))))
    grad = values(np.random.default_rng(1), (2, 9000, depth))
    output, gradients = harness.run_case(case, "float64", grad)
    assert np.vdot(gradients["features"], case.maps) == pytest.approx(np.vdot(output, grad), 1e-9)
