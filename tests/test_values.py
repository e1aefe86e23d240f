"""Every op's output and gradients against the float64 reference."""

import cases
import harness
import numpy as np
import pytest
import tensorflow as tf

from tf_roiops import _runtime

NAMED = [(op, name) for op in cases.OPS for name in cases.names(op)]


@pytest.mark.parametrize("dtype", harness.FLOAT_TYPES)
@pytest.mark.parametrize(("op", "name"), NAMED)
def test_output_and_gradients_match_the_reference(op, name, dtype, device):
    harness.check(cases.get(op, name), dtype)


@pytest.mark.parametrize(("op", "name"), NAMED)
def test_channels_first_matches_the_reference(op, name, device):
    case = cases.get(op, name)
    dtype = harness.FLOAT_TYPES[case.seed // 3 % 4]
    harness.check(case, dtype, harness.through_channels_first(case))


@pytest.mark.parametrize("seed", range(100, 120))
@pytest.mark.parametrize("op", cases.OPS)
def test_options_mixed_at_random_match_the_reference(op, seed, device):
    harness.check(cases.make(op, seed))


@pytest.mark.parametrize("dtype", harness.FLOAT_TYPES)
@pytest.mark.parametrize("op", cases.OPS)
@pytest.mark.parametrize("instruction_set", _runtime.instruction_sets())
def test_each_instruction_set_matches_the_reference(instruction_set, op, dtype, cpu):
    with _runtime.force_instruction_set(instruction_set):
        for name in cases.names(op):
            print(name)  # shown on failure
            harness.check(cases.get(op, name), dtype)


@pytest.mark.parametrize("variant", harness.VARIANTS)
def test_float64_inputs_keep_the_digits_that_float32_lacks(variant, device):
    case, rng = harness.small_case(variant), np.random.default_rng(0)

    def nudge(x):
        return x * (1 + 3e-8 * rng.uniform(0.5, 1, x.shape))

    arrays = {
        name: harness.each(nudge, x)
        for name, x in case.arrays.items()
        if name in harness.DIFFERENTIABLE
    }
    if "boxes" in case.arrays:
        boxes = case.arrays["boxes"].astype(np.float64)
        boxes[:, 1:] *= 1 + 3e-8
        arrays["boxes"] = boxes
    harness.check(case.replace(**arrays), "float64")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("op", ["deform_ps_roi_pool", *cases.CONV_OPS])
def test_float32_offsets_are_not_rounded_to_the_type_of_the_features(op, dtype, device):
    case = harness.small_case(op)
    case = case.replace(offsets=case.arrays["offsets"] * np.float32(1 + 2**-12 + 2**-9))
    tensors = harness.tensors_of(case, dtype) | {"offsets": tf.constant(case.arrays["offsets"])}
    harness.check(case, dtype, tensors=tensors, wrt=["features"])


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
@pytest.mark.parametrize("variant", harness.VARIANTS)
def test_integer_features_give_float32(variant, dtype, device):
    case = harness.small_case(variant)
    features = harness.each(lambda x: (abs(x) * 50).astype(dtype), case.arrays["features"])
    case = case.replace(features=features)
    harness.check(case, tensors=harness.tensors_of(case) | {"features": features}, wrt=["offsets"])


@pytest.mark.parametrize("poison", [np.nan, np.inf])
@pytest.mark.parametrize("where", ["corner", "centre"])
@pytest.mark.parametrize("variant", harness.VARIANTS)
def test_a_non_finite_pixel_reaches_only_the_outputs_near_it(variant, where, poison, device):
    case = harness.small_case(variant)
    if case.op in cases.CONV_OPS:
        # Off the pixel centres, where a neighbour is read but has no weight.
        case = case.replace(offsets=case.arrays["offsets"] + np.float32(1 / 32))

    def patch(x, radius):
        y0, x0 = (0, 0) if where == "corner" else (x.shape[1] // 2, x.shape[2] // 2)
        rows, columns = np.ogrid[: x.shape[1], : x.shape[2]]
        near = (abs(rows - y0) <= radius) & (abs(columns - x0) <= radius)
        return np.broadcast_to(near[..., None], x.shape)

    def weight_on_patch(radius):
        ones = harness.each(lambda x: np.float32(patch(x, radius)), case.arrays["features"])
        factors = {
            name: abs(case.arrays[name]) for name in case.arrays.keys() & {"mask", "filters"}
        }
        return case.replace(features=ones, **factors).output

    poisoned = harness.each(lambda x: np.where(patch(x, 0), poison, x), case.arrays["features"])
    tensors = harness.tensors_of(case.replace(features=poisoned))
    output = harness.function_of(case)(**tensors).numpy()
    far = weight_on_patch(radius=1) == 0
    harness.assert_close(output[far], case.output[far])
    assert not np.isfinite(output[weight_on_patch(radius=0) > 1e-4]).any()


@pytest.mark.parametrize("variant", harness.VARIANTS)
def test_a_function_converted_by_autograph_matches_the_reference(variant, device):
    case = harness.small_case(variant)
    traced = harness.trace(harness.function_of(case), harness.tensors_of(case), autograph=True)
    harness.check(case, function=traced)
