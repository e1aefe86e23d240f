"""torchvision's ops, forward and backward."""

import numpy as np
import torch
import torchvision
from torchvision import ops

from tests.peers.ops.inputs import BOXES, SCALE, box_inputs, conv_inputs, from_peer, noise, to_peer

VERSION = torchvision.__version__


def calls():
    common = {"output_size": (3, 2), "spatial_scale": SCALE}
    for aligned in True, False:
        for ratio in 0, 2:
            yield (
                "roi_align",
                box_inputs(2),
                {**common, "aligned": aligned, "sampling_ratio": ratio},
            )
    yield "roi_pool", box_inputs(2), common
    for ratio in 0, 2:
        yield "ps_roi_align", box_inputs(12), {**common, "sampling_ratio": ratio}
    # Its backward pass is not the adjoint for boxes that reach the last row or column.
    yield (
        "ps_roi_pool",
        box_inputs(12, BOXES[[0, 1, 2, 4]]),
        {**common, "convention": "torchvision"},
    )

    maps = {f"features_{i}": noise((2, 16 >> i, 24 >> i, 2), 110 + i) for i in range(3)}
    options = {"spatial_scales": [1.0, 0.5, 0.25], "canonical_size": 8, "canonical_level": 1}
    options |= {"output_size": (3, 2), "sampling_ratio": 2, "aligned": False}
    yield "multilevel_roi_align", {**maps, "boxes": BOXES[np.argsort(BOXES[:, 0])]}, options

    options = {"strides": (1, 1), "padding": (1, 1), "dilations": (1, 1)}
    yield "deform_conv2d", conv_inputs((6, 7), (3, 3)), options
    options = {"strides": (2, 1), "padding": (1, 0), "dilations": (1, 2)}
    arrays = conv_inputs((3, 5), (3, 2), groups=2, offset_groups=4, masked=True)
    yield "deform_conv2d", arrays, options
    yield "deform_conv2d", {**arrays, "offsets": 0 * arrays["offsets"]}, options


def _multilevel(tensors, options):
    maps = {name: x for name, x in tensors.items() if name != "boxes"}
    pooler = ops.MultiScaleRoIAlign(
        list(maps),
        options["output_size"],
        options["sampling_ratio"],
        canonical_scale=options["canonical_size"],
        canonical_level=options["canonical_level"],
    )
    boxes = [tensors["boxes"][tensors["boxes"][:, 0] == image, 1:] for image in range(2)]
    return pooler(maps, boxes, [tuple(maps["features_0"].shape[2:])] * 2)


def _forward(op, tensors, options):
    if op == "multilevel_roi_align":
        return _multilevel(tensors, options)
    if op == "deform_conv2d":
        return ops.deform_conv2d(
            tensors["features"],
            tensors["offsets"],
            tensors["filters"],
            stride=options["strides"],
            padding=options["padding"],
            dilation=options["dilations"],
            mask=tensors.get("mask"),
        )
    options = {name: x for name, x in options.items() if name != "convention"}
    return getattr(ops, op)(tensors["features"], tensors["boxes"], **options)


def run(op, arrays, options):
    tensors = {
        k: torch.tensor(to_peer(k, x), requires_grad=k != "boxes") for k, x in arrays.items()
    }
    output = _forward(op, tensors, options)

    def backward(grad_output):
        output.backward(torch.tensor(to_peer("output", grad_output)))
        return {k: from_peer(k, x.grad.numpy()) for k, x in tensors.items() if k != "boxes"}

    return from_peer("output", output.detach().numpy()), backward
