"""What the references share. A reference is a slow, plain float64 version of an op in NumPy alone.

It has the signature of its namesake in `tf_roiops`, takes valid, channels-last input, and returns
a `Result`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Result(NamedTuple):
    """An op's output, and the function from its gradient to those of the named arguments."""

    output: np.ndarray
    backward: Callable[[np.ndarray], dict]


def pair(value):
    return (value, value) if np.ndim(value) == 0 else tuple(value)
