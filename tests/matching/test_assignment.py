"""What linear_assignment promises beyond the common checks."""

import contextlib
import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roiops
from tests.matching import reference
from tf_roiops import linear_assignment

inf = np.inf


def total(costs, columns):
    """Returns how many rows have a column, and what they cost."""
    (rows,) = np.nonzero(columns >= 0)
    assert len(set(columns[rows])) == len(rows)
    return len(rows), np.float64(costs)[rows, columns[rows]].sum()


@pytest.fixture(params=[contextlib.nullcontext, tf_roiops.portable], ids=["native", "portable"])
def assign(request):
    def run(costs, **options):
        with request.param():
            return linear_assignment(costs, **options).numpy()

    return run


def test_no_permutation_has_more_rows_or_a_lower_cost(assign):
    costs = np.random.default_rng(0).choice([0, 1, 2, 5, inf, inf, inf], (60, 4, 5))
    for matrix, columns in zip(costs, assign(costs), strict=True):
        choices = (matrix[range(4), each] for each in itertools.permutations(range(5), 4))
        unmatched, cost = min((np.isinf(x).sum(), x[x < inf].sum()) for x in choices)
        assert total(matrix, columns) == (4 - unmatched, cost)


@pytest.mark.parametrize("shape", [(300, 50), (70, 70), (33, 200)])
@pytest.mark.parametrize("kind", ["constant", "tied", "product", "padded"])
def test_hard_costs_reach_scipys_total(shape, kind):
    rng = np.random.default_rng(1)
    costs = {
        "constant": np.zeros(shape),
        "tied": rng.integers(0, 3, shape),
        "product": np.outer(*map(np.arange, shape)),
        "padded": np.where(np.arange(shape[1]) < 20, rng.random(shape), 1e9),
    }[kind].astype("float32")
    expected = total(costs, reference.linear_assignment(costs).output)
    assert_allclose(total(costs, linear_assignment(costs).numpy()), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("convert", [list, np.int32, np.int64, np.float64])
def test_costs_that_float32_would_round_are_told_apart(convert):
    assert_array_equal(linear_assignment(convert([[2**30 + 1, 2**30]])), [1])


def test_padding_is_never_read(assign):
    costs = np.full((2, 3, 3), np.nan, "float32")
    costs[0, :2, :2] = [[5, 1], [1, 5]]
    found = assign(costs, row_counts=[2, 3], column_counts=[2, 0])
    assert_array_equal(found, [[1, 0, -1], [-1, -1, -1]])


@pytest.mark.parametrize("bad, maximize", [(np.nan, False), (-inf, False), (inf, True)])
def test_a_bad_cost_is_named_with_its_place(bad, maximize):
    costs = np.zeros((3, 40, 7), "float32")
    costs[2, 35, 6] = bad
    with (
        tf.device("CPU"),
        pytest.raises(tf.errors.InvalidArgumentError, match="row 35 and column 6 of problem 2"),
    ):
        linear_assignment(costs, maximize=maximize)


def test_xla_does_not_match_the_padding_of_a_size_that_depends_on_data():
    @tf.function(jit_compile=True)
    def match(costs, is_real):
        return linear_assignment(tf.boolean_mask(costs, is_real, axis=1))

    costs = tf.constant([[9.0, 5, 0], [1, 9, 0], [9, 9, 0]])
    assert_array_equal(match(costs, tf.constant([True, True, False])), [1, 0, -1])
