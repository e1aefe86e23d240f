"""PyTorch's `interpolate`."""

from typing import Any

import torch

from benchmarks.inputs import Inputs, channels_last
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs, device: Any = "cpu") -> Calls:
    def in_faster_layout(array: Any) -> Any:
        keeps_channels_last = array.shape[-1] > 4 or workload.dtype == "uint8"
        moved = torch.from_numpy(array).to(device).movedim(-1, 1)
        return moved if keeps_channels_last else moved.contiguous()

    maps = in_faster_layout(inputs.maps[0].astype(workload.dtype))
    options = workload.options | ({"mode": "trilinear"} if maps.ndim == 5 else {})

    def run() -> Any:
        return torch.nn.functional.interpolate(maps, **options)

    calls = Calls(torch.no_grad()(run), read=lambda tensor: channels_last(tensor.numpy()))
    if workload.dtype == "uint8":
        calls.caveat = "rounds its result to bytes"
    else:
        upstream, maps = in_faster_layout(inputs.upstream), maps.requires_grad_()
        calls.step = lambda: torch.autograd.grad(run(), maps, upstream)[0]
    return calls
