"""Makes `Calls` of a JAX function, under `jit`."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.libraries import Calls


def jax_calls(inputs: Inputs, function: Callable[..., Any]) -> Calls:
    """`function` takes the list of maps, and the other arrays by name."""
    maps, others, upstream = jax.device_put((inputs.maps, inputs.others, inputs.upstream))
    boxes = {"boxes": others.pop("boxes")} if "boxes" in others else {}

    @jax.jit
    def forward(maps: Any, others: Any, boxes: Any) -> Any:
        return function(maps, **others, **boxes)

    # As under TensorFlow, the output and every gradient are returned, so that no work is pruned.
    @jax.jit
    def step(maps: Any, others: Any, boxes: Any, upstream: Any) -> Any:
        output, pull_back = jax.vjp(lambda *trained: forward(*trained, boxes), maps, others)
        return pull_back(upstream), output

    calls = Calls(lambda: jax.block_until_ready(forward(maps, others, boxes)), read=np.asarray)
    if inputs.upstream.size:
        calls.step = lambda: jax.block_until_ready(step(maps, others, boxes, upstream))[0][0][0]
    return calls
