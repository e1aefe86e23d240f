"""Whatever a raw op or gradient op is given, it answers rightly or names what is wrong."""

import dataclasses
import re

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tests.support import cases, raw_ops
from tests.support.harness import assert_close
from tests.support.standalone import calls

DRAWS = 60
# An output either stays small or is refused, so no test fills the machine's memory.
INTEGERS = (0, -1, -2, 1, 2, 1024, 1025, 2**16 + 1, 2**31 - 1, 2**31, 2**32 + 1, -(2**63))
FLOATS = (0.0, -1.0, 1e-45, 1e-6, 1e6, 3e38, -3e38, np.inf, -np.inf, np.nan)

pytestmark = pytest.mark.parametrize(
    ("variant", "backward"),
    [pytest.param(x, False, id=f"{x}-forward") for x in cases.VARIANTS]
    + [pytest.param(x, True, id=f"{x}-gradient") for x in cases.having("differentiable")],
)


def call_of(case, backward):
    call = calls.forward(case)
    return call.gradient(case.grad_output) if backward else call


def is_constant(case, name):
    return name != "grad" and name not in case.differentiable


def attempt(case, call):
    """Returns the results, or None after a refusal that names the op and an argument."""
    try:
        return raw_ops.run(call)
    except tf.errors.InvalidArgumentError as error:
        message = re.sub(r"\{\{.*?\}\}|\[Op:.*", "", error.message)
        names = [tensor.name for tensor in call.inputs] + [*call.attributes, *case.nouns]
        assert case.op in message and any(name in message for name in names), message
        return None


def with_input(call, index, values):
    inputs = list(call.inputs)
    inputs[index] = calls.Tensor.of(inputs[index].name, inputs[index].dtype, values)
    return dataclasses.replace(call, inputs=inputs)


def other_shape(rng, shape):
    shape = shape or (1,)
    sizes, axis = list(shape), rng.integers(len(shape))
    size = sizes[axis]
    changes = [[], [1, size], [0], [1], [size + 1], [abs(size - 1)], [2 * size]]
    sizes[axis : axis + 1] = changes[rng.integers(len(changes))]
    return sizes


def reference_for(case, call):
    """Returns the reference's results for the inputs of a changed call."""
    given = {x.name: [y.values for y in call.inputs if y.name == x.name] for x in call.inputs}
    arrays = {
        name: given[name] if isinstance(old, list) else given[name][0]
        for name, old in case.arrays.items()
        if old is not None
    }
    changed = case.replace(**arrays)
    if "grad" not in given:
        return [changed.output]
    changed.grad_output = given["grad"][0]
    wanted = call.attributes["with_respect_to"]
    return [x for name in wanted for x in calls.as_list(changed.gradients[name])]


def test_a_changed_shape_is_refused_or_gives_the_references_results(variant, backward):
    # A lone input has no other whose shape it could contradict.
    drawn = (cases.get(variant, name) for name in cases.names(cases.small(variant).op))
    case = next(x for x in drawn if len(calls.forward(x).inputs) > 1)
    rng, refused = np.random.default_rng(1), 0
    valid = call_of(case, backward)
    for _ in range(DRAWS):
        index = rng.integers(len(valid.inputs))
        name, old = valid.inputs[index].name, valid.inputs[index].values
        new = np.resize(old, other_shape(rng, old.shape))
        call = with_input(valid, index, new)
        if (results := attempt(case, call)) is None:
            refused += 1
        elif not new.size or (is_constant(case, name) and new.shape[1:] != old.shape[1:]):
            # The reference knows neither empty tensors nor other layouts.
            assert all(np.isfinite(result).all() for result in results)
        else:
            for got, expected in zip(results, reference_for(case, call), strict=True):
                assert_close(got, expected, f"{name} of shape {new.shape}")
    assert refused > DRAWS // 5


def extremes_for(value):
    if isinstance(value, bool | str):
        return []
    if not isinstance(value, list):
        return FLOATS if isinstance(value, float) else INTEGERS
    if not value or isinstance(value[0], str):
        return []
    others = FLOATS if isinstance(value[0], float) else INTEGERS
    changed = [[*value[:i], x, *value[i + 1 :]] for x in others for i in (0, len(value) - 1)]
    return [[], value[:-1], value * 2, *changed]


def test_an_extreme_attribute_is_refused_or_gives_finite_results(variant, backward):
    case, accepted = cases.small(variant), []
    valid = call_of(case, backward)
    floats = [x.name for x in op_def_registry.get(valid.op).attr if x.type == "float"]
    for name, value in valid.attributes.items():
        if name in floats:
            value = float(value)
        for extreme in extremes_for(value):
            call = dataclasses.replace(valid, attributes=valid.attributes | {name: extreme})
            results = attempt(case, call)
            accepted.append(results is not None)
            # Such a scale overflows: the offsets are then as good as infinite.
            if results and not (name == "offset_scale" and abs(extreme) > 1e38):
                assert all(np.isfinite(result).all() for result in results), (name, extreme)
    assert set(accepted) in (set(), {False, True})


def test_a_value_that_is_not_finite_never_turns_into_a_wrong_number(variant, backward):
    case, rng, noticed = cases.small(variant), np.random.default_rng(2), 0
    valid = call_of(case, backward)
    clean = raw_ops.run(valid)
    for _ in range(DRAWS):
        index = rng.choice([i for i, x in enumerate(valid.inputs) if x.dtype == "float32"])
        name, values = valid.inputs[index].name, valid.inputs[index].values.copy()
        values.flat[rng.integers(values.size)] = rng.choice([np.nan, np.inf, -np.inf])
        if (results := attempt(case, with_input(valid, index, values))) is None:
            assert is_constant(case, name)
            noticed += 1
            continue
        # Another pixel may rightly win a maximum, and a sample with no position has no gradient.
        if (case.selects and name == case.map_name) or (backward and name in case.positions):
            continue
        for got, before in zip(results, clean, strict=True):
            if got.dtype.kind in "ib":  # These have no NaN: their family tests the rule.
                noticed += not np.array_equal(got, before)
                continue
            finite = np.isfinite(got)
            noticed += not finite.all()
            np.testing.assert_array_equal(got[finite], before[finite], name)
    assert noticed
