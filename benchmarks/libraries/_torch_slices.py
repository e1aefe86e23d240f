"""Correlation as it is written by hand in PyTorch, a slice for each displacement."""

from typing import Any

import torch

from benchmarks.inputs import Inputs, channels_first, channels_last
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs, device: Any = "cpu") -> Calls:
    first, second, grad = (
        torch.from_numpy(channels_first(array)).to(device)
        for array in (*inputs.maps, inputs.others["features2"], inputs.upstream)
    )
    trained = first.requires_grad_(), second.requires_grad_()
    _, height, width, _ = workload.shape
    rows, columns = workload.shifts
    in_groups = workload.options.get("groups", 1), -1

    def run() -> Any:
        padded = torch.nn.functional.pad(second, (-columns[0], columns[-1], -rows[0], rows[-1]))
        corners = [(y - rows[0], x - columns[0]) for y in rows for x in columns]
        products = (first * padded[:, :, y : y + height, x : x + width] for y, x in corners)
        return torch.stack([x.unflatten(1, in_groups).mean(2) for x in products], 2).flatten(1, 2)

    return Calls(
        torch.no_grad()(run),
        lambda: torch.autograd.grad(run(), trained, grad)[0],
        lambda tensor: channels_last(tensor.numpy()),
    )
