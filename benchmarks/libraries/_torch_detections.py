"""A detector's matching and its last steps in PyTorch."""

import math
from typing import Any

import torch
from torch.nn.functional import grid_sample
from torchvision import ops
from torchvision.models.detection._utils import Matcher

from benchmarks.inputs import Inputs, padded_indices
from benchmarks.libraries import Calls
from benchmarks.workloads import Workload


def prepare(workload: Workload, inputs: Inputs) -> Calls | None:
    if workload.op == "linear_assignment":
        return None
    first, second = map(torch.from_numpy, (*inputs.maps, *inputs.others.values()))
    size = workload.output_shape[-1]
    calls = {
        "rotated_iou": Calls(lambda: ops.box_iou(first, second, fmt="cxcywhr")),
        "nms": Calls(lambda: ops.nms(first, second, 0.5), read=lambda x: padded_indices(x, size)),
        "select_detections": Calls(
            lambda: torch.stack(
                [_select(*image, size) for image in zip(first, second, strict=True)]
            )
        ),
        "paste_masks": Calls(lambda: _paste(first, second, *workload.output_shape[1:])),
        "match_boxes": Calls(lambda: _match(first, second, *workload.options.values())),
    }.get(workload.op)
    if calls:
        calls.read = calls.read or torch.Tensor.numpy
    return calls


def _match(anchors: Any, targets: Any, *settings: Any) -> Any:
    return torch.stack([Matcher(*settings)(ops.box_iou(image, anchors)) for image in targets])


def _select(boxes: Any, scores: Any, most: int) -> Any:
    rows, classes = torch.nonzero(scores > 0.05, as_tuple=True)
    scores = scores[rows, classes]
    return scores[ops.batched_nms(boxes[rows], scores, classes, 0.5)[:most]]


def _paste(masks: Any, boxes: Any, height: int, width: int) -> Any:
    """Samples only the pixels near each box, which is the quickest way on a CPU."""

    def along(start: float, end: float, size: int) -> tuple[slice, Any]:
        margin = (end - start) / masks.shape[-1]
        first, last = max(math.floor(start - margin), 0), min(math.ceil(end + margin), size)
        return slice(first, last), (torch.arange(first, last) + 0.5 - start) / (end - start) * 2 - 1

    pasted = torch.zeros(len(masks), height, width, dtype=torch.bool)
    for image, mask, (left, top, right, bottom) in zip(pasted, masks, boxes.tolist(), strict=True):
        (rows, y), (columns, x) = along(top, bottom, height), along(left, right, width)
        grid = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)
        values = grid_sample(mask[None, None], grid[None], align_corners=False)
        image[rows, columns] = values[0, 0] >= 0.5
    return pasted
