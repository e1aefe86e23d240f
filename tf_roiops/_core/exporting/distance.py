"""How far one output of a file lies from TensorFlow's, over all the inputs that were tried."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# With fewer values than this, the standard deviation may be small by chance.
_FEW = 16
# Rounding error grows with a value's magnitude, however small the output's spread is.
_RELATIVE_ROUNDING = 1e-4


class Distance(NamedTuple):
    """All but `size` are shares of the output's spread."""

    # The largest difference in any size. It is infinite if the ranks differ.
    size: float
    # The root mean square of the differences.
    typical: float
    largest: float
    # The same after sorting both outputs, which ignores the order in which things were selected.
    unordered: float


def spread_of(expected: Sequence[np.ndarray]) -> float:
    """Returns the standard deviation, or NaN if there is no finite value."""
    if expected[0].dtype.kind not in "fiub":
        return math.nan
    values = np.concatenate([_finite(x) for x in expected])
    if not values.size:
        return math.nan
    deviation, magnitude = float(values.std()), _root_mean_square(values)
    if values.size < _FEW or deviation <= 1e-6 * magnitude:
        return max(deviation, magnitude / 10) or 0.01
    return deviation


def between(expected: Sequence[np.ndarray], got: Sequence[np.ndarray], spread: float) -> Distance:
    """Leaves out what is not finite in `expected`, since runtimes differ there."""
    size, largest = 0.0, 0.0
    differences, unordered = [np.zeros(0)], [np.zeros(0)]
    for wanted, found in zip(expected, got, strict=True):
        if wanted.ndim != found.ndim:
            return Distance(*[math.inf] * 4)
        if wanted.shape != found.shape:
            size = max(size, *np.abs(np.subtract(wanted.shape, found.shape)))
        if math.isnan(spread):
            continue
        ours = _finite(wanted)
        if wanted.shape == found.shape:
            theirs = found[np.isfinite(wanted)].astype(np.float64)
            theirs[np.isnan(theirs)] = np.inf
            differences.append(np.abs(theirs - ours))
            allowance = _RELATIVE_ROUNDING * np.abs(ours) * (wanted.dtype.kind == "f")
            largest = max(largest, (differences[-1] - allowance).max(initial=0))
        else:
            theirs = _finite(found)
        count = min(ours.size, theirs.size)
        unordered.append(_quantiles(ours, count) - _quantiles(theirs, count))
    typical, in_order = (_root_mean_square(np.concatenate(x)) for x in (differences, unordered))
    return Distance(float(size), *(float(x and x / spread) for x in (typical, largest, in_order)))


def _finite(values: np.ndarray) -> np.ndarray:
    return np.asarray(values[np.isfinite(values)], np.float64)


def _quantiles(values: np.ndarray, count: int) -> np.ndarray:
    return np.take(np.sort(values), np.linspace(0, values.size - 1, count).round().astype(int))


def _root_mean_square(values: np.ndarray) -> float:
    return math.sqrt(np.square(values).mean()) if values.size else 0.0
