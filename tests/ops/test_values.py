"""Every op's output and gradients against the float64 reference."""

import warnings

import numpy as np
import pytest

from tests.support import cases, harness
from tests.support.framework import constant, flatten, map_structure
from tests.support.marks import slow_unless
from tf_roiops._core import instruction_sets

NAMED = [(op, name) for op in cases.OPS for name in cases.names(op)]
# The rest of the suite runs on the active one.
OTHER_INSTRUCTION_SETS = [x for x in instruction_sets.available() if x != instruction_sets.active()]


@pytest.mark.covers("op name", "op dtype", "name dtype")
@pytest.mark.parametrize("dtype", harness.FLOAT_TYPES)
@pytest.mark.parametrize(("op", "name"), NAMED)
def test_output_and_gradients_match_the_reference(op, name, dtype, device):
    harness.check(cases.get(op, name), dtype)


@pytest.mark.parametrize("seed", slow_unless(range(100, 120), lambda seed: seed < 108))
@pytest.mark.parametrize("op", cases.OPS)
def test_options_mixed_at_random_match_the_reference(op, seed, device):
    harness.check(cases.make(op, seed))


@pytest.mark.covers(
    "instruction_set op name", "instruction_set op dtype", "instruction_set name dtype"
)
@pytest.mark.parametrize("dtype", harness.FLOAT_TYPES)
@pytest.mark.parametrize(("op", "name"), NAMED)
@pytest.mark.parametrize("instruction_set", OTHER_INSTRUCTION_SETS)
@pytest.mark.tensorflow
def test_each_instruction_set_matches_the_reference(instruction_set, op, name, dtype, cpu):
    with instruction_sets.force(instruction_set):
        harness.check(cases.get(op, name), dtype)


@pytest.mark.parametrize("variant", cases.VARIANTS)
def test_float64_inputs_keep_the_digits_that_float32_lacks(variant, device):
    case, rng = cases.small(variant), np.random.default_rng(0)

    def nudge(x):
        return x * (1 + 3e-8 * rng.uniform(0.5, 1, x.shape))

    arrays = {name: harness.each(nudge, case.arrays[name]) for name in case.differentiable}
    for name in set(case.given(case.arrays)) - arrays.keys():
        if (x := case.arrays[name]).dtype.kind == "f":  # Whole numbers may be indices.
            arrays[name] = np.where(x == np.round(x), x, x.astype(np.float64) * (1 + 3e-8))
    harness.check(case.replace(**arrays), "float64")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("op", cases.having("map_name", cases.OPS))
def test_float32_positions_are_not_rounded_to_the_type_of_the_map(op, dtype, device):
    case = cases.small(op)
    factor = np.float32(1 + 2**-12 + 2**-9)
    moved = {name: case.arrays[name] * factor for name in case.given(case.positions)}
    case = case.replace(**moved)
    tensors = harness.tensors_of(case, dtype) | map_structure(constant, moved)
    harness.check(case, dtype, tensors=tensors, wrt=[case.map_name])


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
@pytest.mark.parametrize("variant", cases.having("map_name"))
def test_a_map_of_integers_gives_float32(variant, dtype, device):
    case = cases.small(variant)
    whole = {case.map_name: harness.each(lambda x: (abs(x) * 50).astype(dtype), case.maps)}
    case = case.replace(**whole)
    harness.check(case, tensors=harness.tensors_of(case) | whole, wrt=case.positions)


@pytest.mark.parametrize("seed", range(300, 304))
@pytest.mark.parametrize("op", cases.having("map_name", cases.OPS))
def test_scaling_the_map_scales_the_output_exactly(op, seed, device):
    case = cases.make(op, seed)
    scaled = case.with_maps(harness.each(lambda x: x * 2.0**40, case.maps))
    np.testing.assert_array_equal(
        harness.output_of(scaled), harness.output_of(case) * np.float32(2.0**40)
    )


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("where", ["corner", "centre"])
@pytest.mark.parametrize("variant", cases.having("map_name"))
def test_a_non_finite_pixel_reaches_only_the_outputs_near_it(variant, where, poison, device):
    case = cases.small(variant).off_pixel_centres()

    def patch(x, radius):
        """Lies at the pixel that is nearest to `where`, of those that the op reads."""
        level = [each.shape for each in flatten(case.maps)].index(x.shape)
        slopes = abs(flatten(case.gradients[case.map_name])[level])
        read = (
            np.argwhere(slopes > 0.1 * slopes.max())[:, 1:3] if slopes.any() else np.zeros((1, 2))
        )
        aim = np.multiply(x.shape[1:3], 0 if where == "corner" else 0.5)
        y0, x0 = read[abs(read - aim).sum(1).argmin()]
        rows, columns = np.ogrid[: x.shape[1], : x.shape[2]]
        near = (abs(rows - y0) <= radius) & (abs(columns - x0) <= radius)
        return np.broadcast_to(near.reshape(near.shape + (1,) * (x.ndim - 3)), x.shape)

    def weight_on_patch(radius):
        ones = harness.each(lambda x: np.float32(patch(x, radius)), case.maps)
        factors = {
            name: abs(case.arrays[name])
            for name in case.given(case.linear)
            if name != case.map_name
        }
        return case.replace(**factors).with_maps(ones).output

    poisoned = harness.each(lambda x: np.where(patch(x, 0), poison, x), case.maps)
    output = harness.output_of(case.with_maps(poisoned))
    far = weight_on_patch(radius=1) == 0
    harness.assert_close(output[far], case.output[far])
    near = weight_on_patch(radius=0) > 1e-4
    assert far.any() and near.any()
    assert not np.isfinite(output[near]).any()


@pytest.mark.parametrize("variant", cases.VARIANTS)
@pytest.mark.tensorflow
def test_a_function_converted_by_autograph_matches_the_reference(variant, device):
    case = cases.small(variant)
    traced = harness.trace(harness.function_of(case), harness.tensors_of(case), autograph=True)
    harness.check(case, function=traced)


def _numeric_options(op):
    numbers = int | float | tuple
    options = cases.small(op).options.items()
    return {k: x for k, x in options if isinstance(x, numbers) and not isinstance(x, bool)}


@pytest.mark.parametrize("op", [x for x in cases.OPS if _numeric_options(x)])
def test_an_option_past_64_bits_is_named(op):
    for name, value in _numeric_options(op).items():
        real = isinstance(value, float) or name == "canonical_size"  # A float holds 2^63.
        for huge in [-(10**400)] + [2**63] * (not real):
            absurd = (1, huge) if isinstance(value, tuple) else huge
            with warnings.catch_warnings(), pytest.raises(ValueError, match=name):
                warnings.simplefilter("ignore")
                harness.output_of(cases.small(op).replace(**{name: absurd}))
