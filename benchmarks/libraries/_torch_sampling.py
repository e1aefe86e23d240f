"""The sampling workloads on PyTorch's `grid_sample`, as their models are usually written."""

import functools
from typing import Any

import torch
from torch.nn.functional import grid_sample

from benchmarks.inputs import Inputs, channels_first, channels_last
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs, device: Any = "cpu") -> Calls:
    plain = workload.op == "grid_sample"
    maps, upstream = (channels_first(x) if plain else x for x in (*inputs.maps, inputs.upstream))
    trained = [
        torch.from_numpy(x).to(device).requires_grad_() for x in (maps, *inputs.others.values())
    ]
    run = functools.partial(_FUNCTIONS[workload.op], *trained, **workload.options)
    grad = torch.from_numpy(upstream).to(device)
    return Calls(
        torch.no_grad()(run),
        lambda: torch.autograd.grad(run(), trained, grad)[0],
        lambda tensor: channels_last(tensor.numpy()) if plain else tensor.numpy(),
    )


def _weighted_sums(maps: Any, grid: Any, weights: Any) -> Any:
    """Takes `[B, H, W, G, D]`, `[B, N, G, K, 2]` and `[B, N, G, K]`. Gives `[B, G * D, N]`."""
    planes = maps.permute(0, 3, 4, 1, 2).flatten(0, 1)
    samples = grid_sample(planes, grid.transpose(1, 2).flatten(0, 1), align_corners=False)
    sums = (samples * weights.transpose(1, 2).flatten(0, 1)[:, None]).sum(-1)
    return sums.reshape(len(maps), -1, grid.shape[1])


def _attention(values: Any, locations: Any, weights: Any, level_shapes: Any) -> Any:
    levels = values.split([height * width for height, width in level_shapes], 1)
    grids, factors = (2 * locations - 1).unbind(3), weights.unbind(3)
    parts = zip(levels, level_shapes, grids, factors, strict=True)
    total: Any = sum(_weighted_sums(x.unflatten(1, shape), *rest) for x, shape, *rest in parts)
    return total.transpose(1, 2).contiguous()


def _aggregate(features: Any, offsets: Any, weights: Any, kernel_size: int) -> Any:
    batch, height, width, _ = features.shape
    count = functools.partial(torch.arange, device=features.device)
    steps = count(kernel_size) - kernel_size // 2
    centres = torch.cartesian_prod(count(height), count(width)).flip(1)
    taps = centres[:, None, None] + torch.cartesian_prod(steps, steps) + 0.5
    factors = weights.reshape(batch, height * width, -1, kernel_size**2)
    grid = (taps + offsets.reshape(*factors.shape, 2)) * (
        2 / features.new_tensor([width, height])
    ) - 1
    sums = _weighted_sums(features.unflatten(3, (factors.shape[2], -1)), grid, factors)
    return sums.transpose(1, 2).reshape(features.shape)


_FUNCTIONS: dict[str, Any] = {
    "grid_sample": functools.partial(grid_sample, align_corners=False),
    "deform_attention": _attention,
    "deform_aggregate": _aggregate,
}
