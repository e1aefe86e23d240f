"""The solver of cc/matching/core/solver.h as loops, which advance all problems side by side.

It takes the same steps and settles ties alike. Tensors are `[problems, jobs]`, or `[problems, 1]`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import tensorflow as tf

from tf_roiops._tensorflow.sizes import at_least, checked, reshape_keeping_zeros, sizes, with_shape

_State = TypeVar("_State")
_LARGEST_COST = 1e290
# In int64, this stands for infinity, and sums of costs stay far below it.
_FAR_INTEGER = 2**61


class _Costs(NamedTuple):
    """Reads any agent's costs from the flat matrices. The shorter side of each is its agents."""

    values: tf.Tensor
    is_allowed: tf.Tensor
    # The place of agent 0's cost for each job, and the step to the next agent's.
    places: tf.Tensor
    step: tf.Tensor
    is_job: tf.Tensor
    far: tf.Tensor
    # LiteRT misreads sizes inside nested loops, so these come from outside: the number of jobs,
    # each job's number, and where each problem starts in a flat `[problems, jobs]` tensor.
    jobs: Any
    numbers: tf.Tensor
    starts: tf.Tensor

    def at(self, values: tf.Tensor, jobs: tf.Tensor) -> tf.Tensor:
        """Reads each problem's own row. A job of -1 reads the first."""
        return tf.gather(tf.reshape(values, [-1]), self.starts + tf.maximum(jobs, 0))

    def of(self, agent: tf.Tensor, is_wanted: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        is_read = self.is_job & is_wanted
        places = (self.places + agent * self.step) * tf.cast(is_read, tf.int32)
        return tf.gather(self.values, places), is_read & (tf.gather(self.is_allowed, places) > 0)


class _Market(NamedTuple):
    """For each job: its price, its agent or -1, and that agent's profit."""

    prices: tf.Tensor
    owners: tf.Tensor
    profits: tf.Tensor


class _Search(NamedTuple):
    is_going: tf.Tensor
    # The job that was visited last, or -1 at the start, with its distance.
    job: tf.Tensor
    length: tf.Tensor
    distances: tf.Tensor
    is_visited: tf.Tensor
    # For each job, the visit from which its distance comes.
    via: tf.Tensor
    # The job where the path ends, or -1. Until a free one is found, it is the leaving agent's.
    end: tf.Tensor
    least_base: tf.Tensor


def linear_assignment(
    costs: tf.Tensor,
    row_counts: list[tf.Tensor],
    column_counts: list[tf.Tensor],
    maximize: bool,
    in_int64: bool = False,
) -> tf.Tensor:
    if costs.shape.rank is None:
        raise ValueError("costs must have a known rank here. Give it one with tf.ensure_shape.")
    *leading, height, width = sizes(costs)
    # One more problem, which is empty, keeps every tensor from being so.
    count, side = math.prod(leading) + 1, at_least(at_least(height, width), 1)
    rows = _counts("row_counts", row_counts, leading, height)
    columns = _counts("column_counts", column_counts, leading, width)
    matrices = reshape_keeping_zeros(
        tf.stop_gradient(-costs if maximize else costs), [count - 1, height, width]
    )
    matrices = tf.pad(matrices, [[0, 1], [0, 1], [0, 1]])
    is_row, is_column = tf.range(height + 1) < rows, tf.range(width + 1) < columns
    is_real = tf.expand_dims(is_row, 2) & tf.expand_dims(is_column, 1)
    largest = _LARGEST_COST if costs.dtype == tf.float64 else costs.dtype.max
    is_allowed = is_real & (abs(matrices) <= largest)
    # LiteRT's converter turns a constant infinity into the largest number.
    is_sound = ~is_real | is_allowed | (matrices > costs.dtype.max)
    is_sound = tf.reshape(tf.reduce_all(is_sound, [1, 2]), [count, 1]) & (
        tf.minimum(rows, columns) >= 0
    )
    values = tf.where(is_allowed, matrices, tf.zeros([], costs.dtype))

    numbers, rows_are_jobs = tf.range(side), rows > columns
    agents = tf.minimum(rows, columns) * tf.cast(is_sound, tf.int32)
    problems = tf.expand_dims(tf.range(count), 1)
    firsts = problems * ((height + 1) * (width + 1))
    values = _as_integers(values, side) if in_int64 else tf.cast(values, tf.float64)
    owners = _solve(
        _Costs(
            tf.reshape(values, [-1]),
            tf.reshape(tf.cast(is_allowed, tf.int32), [-1]),
            firsts + numbers * tf.where(rows_are_jobs, width + 1, 1),
            tf.where(rows_are_jobs, 1, width + 1),
            numbers < tf.maximum(rows, columns),
            tf.constant(_FAR_INTEGER if in_int64 else math.inf, values.dtype),
            side,
            numbers,
            problems * side,
        ),
        agents,
    )
    jobs = _inverse(owners)
    return reshape_keeping_zeros(
        tf.where(rows_are_jobs, owners, jobs)[:-1, :height], [*leading, height]
    )


def in_integers(**arguments: Any) -> tf.Tensor:
    """LiteRT has no float64, and in float32 a large cost would swallow the small ones."""
    return linear_assignment(**arguments, in_int64=True)


def _as_integers(values: tf.Tensor, side: Any) -> tf.Tensor:
    """Scales each matrix by a power of two, so that a path's sum fits."""
    largest = tf.maximum(tf.reduce_max(abs(values), [1, 2], keepdims=True), 1e-19)
    bits = tf.math.ceil(
        (tf.math.log(largest) + tf.math.log(tf.cast(side, values.dtype))) / math.log(2)
    )
    return tf.cast(values * tf.pow(2.0, 57 - bits), tf.int64)


def _counts(name: str, given: list[tf.Tensor], leading: list[Any], size: Any) -> tf.Tensor:
    """Returns a column, with -1 for a count that is out of range and 0 for the extra problem."""
    counts = tf.fill(leading, size)
    if given:
        wide = tf.cast(with_shape(name, given[0], leading), tf.int64)
        fits = (wide >= 0) & (wide <= tf.cast(size, tf.int64))
        wide = checked(wide, tf.reduce_all(fits), f"{name} must be from 0 to", size)
        counts = tf.where(fits, tf.cast(wide, tf.int32), -1)
    return tf.expand_dims(tf.pad(tf.reshape(counts, [-1]), [[0, 1]]), 1)


def _solve(costs: _Costs, agents: tf.Tensor) -> tf.Tensor:
    """Returns each job's agent."""
    nobody = tf.zeros_like(costs.places) - 1
    zeros, most = tf.cast(nobody + 1, costs.far.dtype), tf.reduce_max(agents)

    def add(state: tuple[tf.Tensor, _Market]) -> tuple[tf.Tensor, _Market]:
        agent, market = state
        search = _search(costs, market, agent, agent < agents)
        return agent + 1, _after(costs, search, market, agent)

    start = tf.constant(0), _Market(zeros, nobody, zeros)
    return _repeat(lambda state: state[0] < most, add, start)[1].owners


def _search(costs: _Costs, market: _Market, agent: tf.Tensor, is_real: tf.Tensor) -> _Search:
    jobs, numbers, nobody = costs.jobs, costs.numbers, tf.zeros_like(costs.starts) - 1
    zero = tf.cast(nobody + 1, costs.far.dtype)
    # Of equally near jobs a free one wins, and then the first.
    merits = jobs - numbers + jobs * tf.cast(market.owners < 0, tf.int32)

    def scan(now: _Search) -> _Search:
        is_first = now.job < 0
        base = tf.where(is_first, zero, now.length - costs.at(market.profits, now.job))
        own, is_open = costs.of(
            tf.where(is_first, agent, costs.at(market.owners, now.job)), now.is_going
        )
        through = (base + own) - market.prices
        is_nearer = is_open & ~now.is_visited & (through <= now.distances)
        distances = tf.where(is_nearer, through, now.distances)
        waiting = tf.where(now.is_visited, costs.far, distances)
        least = tf.reduce_min(waiting, 1, keepdims=True)
        merit = tf.reduce_max(
            merits * tf.cast(tf.equal(waiting, least), tf.int32), 1, keepdims=True
        )
        is_reached, is_free = now.is_going & (least < costs.far), merit > jobs
        job = jobs - merit + jobs * tf.cast(is_free, tf.int32)
        leaves = now.is_going & (base < now.least_base)
        return _Search(
            is_reached & ~is_free,
            tf.where(is_reached, job, now.job),
            tf.where(is_reached, least, now.length),
            distances,
            now.is_visited | (is_reached & ~is_free & tf.equal(numbers, job)),
            tf.where(is_nearer, now.job, now.via),
            tf.where(is_reached & is_free, job, tf.where(leaves, now.job, now.end)),
            tf.where(leaves, base, now.least_base),
        )

    unvisited, far = market.owners < -1, tf.zeros_like(market.prices) + costs.far
    start = _Search(is_real, nobody, zero, far, unvisited, market.owners, nobody, zero)
    return _repeat(lambda now: tf.reduce_any(now.is_going), scan, start)


def _after(costs: _Costs, search: _Search, market: _Market, agent: tf.Tensor) -> _Market:
    """Moves the profits and prices, and then gives each job on the path to the agent before it."""
    zero, numbers = tf.zeros([], search.length.dtype), costs.numbers
    gains = tf.where(search.is_visited, search.length - search.distances, zero)
    profits = market.profits + gains

    def step_back(state: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        job, on_path = state
        return tf.where(job < 0, job, costs.at(search.via, job)), on_path | tf.equal(numbers, job)

    start = search.end, market.owners < -1
    _, on_path = _repeat(lambda state: tf.reduce_any(state[0] >= 0), step_back, start)
    is_first = search.via < 0
    heirs = tf.where(is_first, agent, costs.at(market.owners, search.via))
    inherited = tf.where(is_first, search.length, costs.at(profits, search.via))
    return _Market(
        market.prices - gains,
        tf.where(on_path, heirs, market.owners),
        tf.where(on_path, inherited, profits),
    )


def _inverse(owners: tf.Tensor) -> tf.Tensor:
    """Returns each agent's job, or -1."""
    count, side = sizes(owners, 2)
    places = owners + 1 + tf.expand_dims(tf.range(count), 1) * (side + 1)
    jobs = tf.reshape(tf.zeros_like(owners) + tf.range(side) + 1, [-1])
    spread = tf.scatter_nd(tf.reshape(places, [-1, 1]), jobs, [count * (side + 1)])
    return tf.reshape(spread, [count, side + 1])[:, 1:] - 1


def _repeat(
    holds: Callable[[_State], tf.Tensor], step: Callable[[_State], _State], start: _State
) -> _State:
    def body(state: _State) -> list[_State]:
        after = step(state)
        tf.nest.map_structure(lambda new, old: new.set_shape(old.shape), after, start)
        return [after]

    (end,) = tf.while_loop(holds, body, [start])
    return end  # type: ignore[no-any-return]
