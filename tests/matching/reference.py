"""Assignment by SciPy, and anchors through the table of pairs. See support/reference.py."""

import numpy as np

from tests.support.reference import Result


def linear_assignment(costs, *, row_counts=None, column_counts=None, maximize=False):
    # Imported here, because the checks of the other ops run with NumPy alone.
    from scipy.optimize import linear_sum_assignment

    costs = np.float64(costs) * (-1 if maximize else 1)
    output = np.full(costs.shape[:-1], -1, np.int32)
    for at in np.ndindex(costs.shape[:-2]):
        counts = (None if x is None else np.asarray(x)[at] for x in (row_counts, column_counts))
        real = costs[at][tuple(map(slice, counts))]
        # One forbidden pair then costs more than any choice among the others can save.
        price = 2 * min(real.shape) * abs(real[np.isfinite(real)]).max(initial=0) + 1
        rows, columns = linear_sum_assignment(np.minimum(real, price))
        output[at][rows] = np.where(np.isfinite(real[rows, columns]), columns, -1)
    return Result(output, lambda _: {})


def _iou(anchor, target):
    sides = np.minimum(anchor[..., 2:], target[2:]) - np.maximum(anchor[..., :2], target[:2])
    shared = np.prod(np.maximum(sides, 0), -1)
    union = (
        np.prod(anchor[..., 2:] - anchor[..., :2], -1) + np.prod(target[2:] - target[:2]) - shared
    )
    return np.divide(shared, union, where=shared > 0, out=np.zeros_like(shared))


def match_boxes(
    anchors,
    targets,
    *,
    positive_iou=0.5,
    negative_iou=None,
    best_anchors=False,
    boxes_per_image=None,
):
    leading = np.broadcast_shapes(np.shape(anchors)[:-2], np.shape(targets)[:-2])
    anchors, targets = (
        np.broadcast_to(np.float64(x), leading + np.shape(x)[-2:]) for x in (anchors, targets)
    )
    output = np.full(anchors.shape[:-1], -1, np.int32)
    for at in np.ndindex(leading):
        real = targets[at][: None if boxes_per_image is None else np.asarray(boxes_per_image)[at]]
        if len(real) and anchors.size:
            table = np.float32([_iou(anchors[at], target) for target in real])
            best = table.max(0)
            is_positive = best >= np.float32(positive_iou)
            if best_anchors:
                is_positive |= ((table == table.max(1, keepdims=True)) & (table > 0)).any(0)
            is_ignored = best >= np.float32(positive_iou if negative_iou is None else negative_iou)
            output[at] = np.where(is_positive, table.argmax(0), np.where(is_ignored, -2, -1))
    return Result(output, lambda _: {})
