"""MXNet 1's box ops and correlation. Its modulated convolution has no backward pass on the CPU."""

import functools
from collections.abc import Callable
from typing import Any

from mxnet import autograd, nd

from benchmarks.inputs import Inputs, channels_first, channels_last
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    op = _op(workload)
    if op is None:
        return None
    features = nd.array(channels_first(inputs.maps[0]))
    features.attach_grad()
    tensors = [features]
    for name, array in inputs.others.items():
        tensors.append(nd.array(array if name == "boxes" else channels_first(array)))
        if name != "boxes":
            tensors[-1].attach_grad()
    upstream = nd.array(channels_first(inputs.upstream))
    nd.waitall()

    def forward() -> Any:
        output = op(*tensors)
        nd.waitall()
        return output

    def step() -> Any:
        with autograd.record():
            output = op(*tensors)
        output.backward(upstream)
        nd.waitall()
        return features.grad

    return Calls(forward, step, lambda array: channels_last(array.asnumpy()))


def _op(workload: Workload) -> Callable[..., Any] | None:
    options = workload.options
    _, size, _, depth = workload.output_shape
    with_scale = functools.partial(functools.partial, spatial_scale=workload.scales[0])
    if workload.op in ("roi_align", "ps_roi_align"):
        return with_scale(
            nd.contrib.ROIAlign,
            pooled_size=(size, size),
            sample_ratio=options["sampling_ratio"] or -1,
            aligned=options.get("aligned", True),
            position_sensitive=workload.op == "ps_roi_align",
        )
    # It has no groups, and searches equally far each way.
    if workload.op == "correlation" and isinstance(options["radius"], int):
        reach, step = workload.shifts[0][-1], workload.shifts[0].step
        window = {"max_displacement": reach, "pad_size": reach, "stride2": step}
        return None if "groups" in options else functools.partial(nd.Correlation, **window)
    if workload.op == "roi_pool":
        return with_scale(nd.ROIPooling, pooled_size=(size, size))
    cells = {"output_dim": depth, "pooled_size": size, "group_size": size}
    if workload.op == "ps_roi_pool":
        return with_scale(nd.contrib.PSROIPooling, **cells)
    if workload.op == "deform_ps_roi_pool":
        return with_scale(
            nd.contrib.DeformablePSROIPooling,
            **cells,
            part_size=size,
            sample_per_part=options["sampling_ratio"],
            trans_std=options["offset_scale"],
        )
    return None
