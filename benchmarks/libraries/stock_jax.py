"""What JAX's users call without tf_roiops: `map_coordinates`, `jax.image.resize` and optax."""

from typing import Any

import jax
import optax
from jax import numpy as jnp
from jax.scipy.ndimage import map_coordinates

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls
from benchmarks.libraries._jax import jax_calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    def resize(maps: list[Any]) -> Any:
        method, antialias = workload.options["mode"], "antialias" in workload.options
        return jax.image.resize(maps[0], workload.output_shape, method, antialias)

    functions: dict[str, Any] = {
        "grid_sample": lambda maps, grid: jax.vmap(_sample)(maps[0], grid),
        "interpolate": resize,
        "linear_assignment": lambda maps: jax.vmap(_assign)(maps[0]),
    }
    return jax_calls(inputs, functions[workload.op]) if workload.op in functions else None


def _sample(image: Any, grid: Any) -> Any:
    pixels = [((grid[..., 1 - axis] + 1) * image.shape[axis] - 1) / 2 for axis in (0, 1)]
    return jax.vmap(lambda plane: map_coordinates(plane, pixels, order=1), -1, -1)(image)


def _assign(costs: Any) -> Any:
    rows, columns = optax.assignment.hungarian_algorithm(costs)
    return jnp.full(len(costs), -1).at[rows].set(columns)
