"""Both back ends' own transposes, under ASan and UBSan."""

import dataclasses
import functools

import numpy as np
import pytest

from tests.support import cases
from tests.support.standalone import checks

pytestmark = pytest.mark.extended

each_case = pytest.mark.parametrize(
    ("variant", "name", "dtype"),
    [
        (variant, *case)
        for variant in cases.having("with_channels")
        for case in [("small0", "float64"), ("small1", "float16"), ("small4", "float32")]
    ],
)


def through_channels_first(run, case):
    """Returns a `run` for channels-last calls that hands the back end transposed ones."""
    order = case.channels_first_order(case.output.shape[-1])

    def to_front(tensor):
        if tensor.name not in (*case.with_channels, "grad", "tangent"):
            return tensor
        stored = tensor.stored
        if tensor.name == "grad" and order is not None:
            stored = stored[..., np.argsort(order)]
        return dataclasses.replace(tensor, stored=np.ascontiguousarray(np.moveaxis(stored, -1, 1)))

    def to_back(tensor):
        is_gradient = tensor.name in case.arrays
        if is_gradient and tensor.name not in case.with_channels:
            return tensor
        stored = np.moveaxis(tensor.stored, 1, -1)
        if not is_gradient and order is not None:
            stored = stored[..., order]
        return dataclasses.replace(tensor, stored=stored)

    def transposing(call):
        attributes = call.attributes | {"channels_first": True}
        moved = dataclasses.replace(
            call, attributes=attributes, inputs=[*map(to_front, call.inputs)]
        )
        return [*map(to_back, run(moved))]

    return transposing


@each_case
def test_on_the_cpu(run_on_cpu, variant, name, dtype):
    case, run = cases.get(variant, name), functools.partial(run_on_cpu, misaligned=True)
    checks.against_reference(through_channels_first(run, case), case, dtype)


@each_case
def test_in_the_cuda_kernels(runner, variant, name, dtype):
    case, run = cases.get(variant, name), functools.partial(runner.cuda, order="shuffled")
    checks.against_reference(through_channels_first(run, case), case, dtype, cuda=True)
