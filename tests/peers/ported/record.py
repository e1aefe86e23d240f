"""Records other libraries' layers, with seeded weights, for test_porting.py.

Run it in an environment that has the peer (see migration/record.py):

    python -m tests.peers.ported.record torchvision    # or mmcv, or mxnet

Weights and inputs are not stored, since seeds give them again. Of each result there is its shape
and, to keep the files small, up to 128 of its entries that are not 0.
"""

import sys
from pathlib import Path

import numpy as np

from . import BOXES, DEFORM_INPUT, IMAGE_SIZE, SIZES, pyramid, seeded


def run_torch(modules, forward, inputs):
    import torch

    dtype = next(iter(inputs.values())).dtype
    model = torch.nn.ModuleDict(modules).to(getattr(torch, dtype.name))
    shapes = {name: tuple(weight.shape) for name, weight in model.named_parameters()}
    model.load_state_dict({k: torch.tensor(seeded(k, shape, dtype)) for k, shape in shapes.items()})
    tensors = {name: torch.tensor(x, requires_grad=True) for name, x in inputs.items()}
    outputs = forward(model, tensors)
    sum((y * torch.tensor(seeded(k, y.shape, dtype))).sum() for k, y in outputs.items()).backward()
    gradients = {k: x.grad for k, x in [*tensors.items(), *model.named_parameters()]}
    return {name: x.detach().numpy() for name, x in {**outputs, **gradients}.items()}


def mask_rcnn_heads(dtype):
    import torch
    from torchvision.models.detection import faster_rcnn, mask_rcnn
    from torchvision.ops import MultiScaleRoIAlign

    channels, hidden, classes = SIZES[dtype]
    modules = {
        "box_head": faster_rcnn.TwoMLPHead(channels * 7 * 7, hidden),
        "box_predictor": faster_rcnn.FastRCNNPredictor(hidden, classes),
        "mask_head": mask_rcnn.MaskRCNNHeads(channels, [channels] * 4, 1),
        "mask_predictor": mask_rcnn.MaskRCNNPredictor(channels, channels, classes),
    }

    def forward(model, maps):
        boxes = [torch.tensor(part.astype(dtype)) for part in BOXES]
        small, large = (
            MultiScaleRoIAlign(list(maps), size, 2)(maps, boxes, [IMAGE_SIZE] * 2)
            for size in (7, 14)
        )
        scores, deltas = model.box_predictor(model.box_head(small))
        masks = model.mask_predictor(model.mask_head(large))
        return {"scores": scores, "deltas": deltas, "masks": masks}

    return run_torch(modules, forward, pyramid(dtype))


def torchvision():
    import torch
    from torchvision.ops import DeformConv2d

    block = DeformConv2d(8, 6, 3, stride=2, padding=1)
    block.conv_offset = torch.nn.Conv2d(8, 2 * 27, 3, stride=2, padding=1)

    def forward(model, tensors):
        first, second, logits = model.block.conv_offset(tensors["x"]).chunk(3, 1)
        return {"y": model.block(tensors["x"], torch.cat([first, second], 1), logits.sigmoid())}

    recorded = {f"heads-{dtype}": mask_rcnn_heads(dtype) for dtype in SIZES}
    inputs = {"x": seeded("x", DEFORM_INPUT)}
    return {**recorded, "dcn": run_torch({"block": block}, forward, inputs)}


def mmcv():
    from mmcv.ops import ModulatedDeformConv2dPack

    block = ModulatedDeformConv2dPack(8, 6, 3, stride=2, padding=1, deform_groups=2)
    inputs = {"x": seeded("x", DEFORM_INPUT)}
    return {"dcn": run_torch({"block": block}, lambda m, t: {"y": m.block(t["x"])}, inputs)}


def mxnet():
    """Forward only: this layer has no backward pass on the CPU."""
    import mxnet as mx

    block = mx.gluon.contrib.cnn.ModulatedDeformableConvolution(
        6, 3, strides=2, padding=1, num_deformable_group=2
    )
    block.initialize()
    block(x := mx.nd.array(seeded("x", DEFORM_INPUT)))  # Gives the weights their shapes.
    for theirs, name in ("deformable_conv", "block"), ("offset", "block.conv_offset"):
        for kind in "weight", "bias":
            parameter = getattr(block, f"{theirs}_{kind}")
            parameter.set_data(mx.nd.array(seeded(f"{name}.{kind}", parameter.shape)))
    return {"dcn": {"y": block(x).asnumpy()}}


def main(peer):
    stored = {}
    for model, results in {f.__name__: f for f in (torchvision, mmcv, mxnet)}[peer]().items():
        for name, array in results.items():
            where = np.sort(np.random.RandomState(0).permutation(np.flatnonzero(array))[:128])
            stored[f"{model}/{name}/shape"] = array.shape
            stored[f"{model}/{name}/where"] = np.int32(where)
            stored[f"{model}/{name}/values"] = array.ravel()[where]
    np.savez_compressed(Path(__file__).with_name(f"{peer}.npz"), **stored)


if __name__ == "__main__":
    main(sys.argv[1])
