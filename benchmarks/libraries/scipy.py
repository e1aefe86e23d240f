"""A loop over SciPy's `linear_sum_assignment`."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.inputs import Array, Inputs
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op != "linear_assignment":
        return None

    def read(pairs: list[tuple[Array, Array]]) -> Array:
        result = np.full(workload.output_shape, -1)
        for problem, (rows, columns) in zip(result, pairs, strict=True):
            problem[rows] = columns
        return result

    return Calls(
        lambda: [linear_sum_assignment(costs) for costs in inputs.maps[0]],
        read=read,
        caveat="breaks ties in another way" if workload.costs in ("tied", "constant") else "",
    )
