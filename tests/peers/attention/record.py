"""Records transformers' attention module with random weights, for test_attention.py.

Run `python -m tests.peers.attention.record` where torch and transformers are installed.
"""

from pathlib import Path

import numpy as np
import torch
import transformers
from transformers.models.deformable_detr import modeling_deformable_detr as detr

SHAPES = [(5, 7), (3, 4), (2, 2)]


def record(width):
    torch.manual_seed(width)
    config = transformers.DeformableDetrConfig(d_model=12, num_feature_levels=len(SHAPES))
    module = detr.DeformableDetrMultiscaleDeformableAttention(config, num_heads=2, n_points=2)
    for weight in module.double().parameters():
        torch.nn.init.normal_(weight, std=0.5)
    sizes = {"query": (2, 4, 12), "value": (2, 51, 12), "reference_points": (2, 4, 3, width)}
    inputs = {k: torch.rand(x, dtype=torch.float64, requires_grad=True) for k, x in sizes.items()}
    mask = torch.rand(2, 51) > 0.2
    output, _ = module(
        inputs["query"],
        mask,
        inputs["value"],
        reference_points=inputs["reference_points"],
        spatial_shapes=torch.tensor(SHAPES),
        spatial_shapes_list=SHAPES,
    )
    output.backward(output.detach())
    leaves = inputs | dict(module.named_parameters())
    found = leaves | {f"grad.{k}": x.grad for k, x in leaves.items()}
    found |= {"output": output, "value_mask": mask}
    arrays = {k: x.detach().numpy() for k, x in found.items()}
    path = Path(__file__).with_name({2: "points.npz", 4: "boxes.npz"}[width])
    np.savez_compressed(path, **arrays, level_shapes=SHAPES, version=transformers.__version__)


if __name__ == "__main__":
    record(2)
    record(4)
