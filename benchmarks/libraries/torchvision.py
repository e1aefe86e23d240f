"""torchvision.ops, and PyTorch itself."""

from collections.abc import Callable
from typing import Any

import torch
from torchvision import ops

from benchmarks.inputs import Inputs, channels_first, channels_last, outputs_first
from benchmarks.libraries import (
    Calls,
    _torch_detections,
    _torch_resizing,
    _torch_sampling,
    _torch_slices,
    threads,
)
from benchmarks.workloads import OPS_WITHOUT_BINS, SAMPLING_OPS, Workload

torch.set_num_threads(threads())


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op in SAMPLING_OPS:
        return _torch_sampling.prepare(workload, inputs)
    if workload.op == "interpolate":
        return _torch_resizing.prepare(workload, inputs)
    if workload.op == "correlation":
        return _torch_slices.prepare(workload, inputs)
    if workload.op in OPS_WITHOUT_BINS:
        return _torch_detections.prepare(workload, inputs)
    # In 16 bits it would need 16-bit boxes too, which is another job.
    if workload.dtype != "float32" or workload.options.keys() & {"mode", "box_gradients"}:
        return None
    arrays = [channels_first(array) for array in inputs.maps]
    if workload.op == "deform_conv2d":
        arrays += [channels_first(inputs.others[name]) for name in ("offsets", "mask")]
        arrays.append(outputs_first(inputs.others["filters"]))
    trained = [torch.from_numpy(array).requires_grad_() for array in arrays]
    run = _function(workload, inputs, trained)
    if run is None:
        return None
    upstream = torch.from_numpy(channels_first(inputs.upstream))
    return Calls(
        torch.no_grad()(run),
        lambda: torch.autograd.grad(run(), trained, upstream)[0],
        lambda tensor: channels_last(tensor.numpy()),
        caveat="has other bin edges than our default" if workload.op == "ps_roi_pool" else "",
    )


def _function(workload: Workload, inputs: Inputs, trained: list[Any]) -> Callable[[], Any] | None:
    options = workload.options
    if workload.op == "deform_conv2d":
        features, offsets, mask, filters = trained
        window = {"stride": options["strides"], "padding": options["padding"]}
        return lambda: ops.deform_conv2d(features, offsets, filters, mask=mask, **window)
    boxes = torch.from_numpy(inputs.others["boxes"])
    if workload.op == "multilevel_roi_align":
        pyramid = {str(level): tensor for level, tensor in enumerate(trained)}
        pool = ops.MultiScaleRoIAlign(
            list(pyramid), options["output_size"], options["sampling_ratio"]
        )
        per_image = [boxes[boxes[:, 0] == image, 1:] for image in range(workload.shape[0])]
        image_size = [round(side / workload.scales[0]) for side in workload.shape[1:3]]
        return lambda: pool(pyramid, per_image, [image_size] * len(per_image))
    op = getattr(ops, workload.op, None)
    return None if op is None else lambda: op(trained[0], boxes, **options)
