"""Every twin against the reference. Eager calls keep this quick; graphs get a sample."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import cases, harness
from tests.support.marks import slow_unless

pytestmark = pytest.mark.usefixtures("portable")


@pytest.mark.parametrize("seed", [2, 4, 5, 7])
@pytest.mark.parametrize("op", cases.OPS)
def test_outputs_and_gradients_are_the_references(op, seed):
    harness.check(cases.get(op, f"small{seed}"), harness.FLOAT_TYPES[seed % 4])


# In CI, test_converters.py also runs every op's twin with unknown sizes.
@pytest.mark.parametrize("variant", slow_unless(cases.VARIANTS, lambda x: x in cases.OPS[::3]))
def test_a_graph_that_knows_no_size_holds_no_native_op_and_is_right(variant):
    case = cases.small(variant).quick_to_trace()
    tensors = harness.tensors_of(case)
    traced = harness.trace(harness.function_of(case), tensors, lambda _, x: [None] * x.ndim)
    assert b"Roiops" not in traced.graph.as_graph_def().SerializeToString()
    assert traced.output_shapes.rank == case.output.ndim
    harness.check(case, function=traced)


@pytest.mark.parametrize("variant", cases.having("map_name"))
def test_nan_in_a_map_stays_where_it_is_sampled(variant):
    case = cases.small(variant).off_pixel_centres()

    def spoiled(value):
        maps = harness.each(np.copy, case.maps)
        for level in tf.nest.flatten(maps):
            level[:, 0, 0] = value
        return case.with_maps(maps)

    output = harness.output_of(spoiled(np.nan))
    touched = spoiled(1e6).output != spoiled(-1e6).output
    assert np.isnan(output[touched]).all()
    harness.assert_close(output[~touched], spoiled(-1e6).output[~touched])
