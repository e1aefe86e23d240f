"""Seeded, valid inputs for matching. An assignment has one best answer, and overlaps often tie."""

import numpy as np

from tests.matching import reference
from tests.support.family import Case


def _counts(draw, leading, size, pattern):
    counts = draw.rng.integers(0, size + 1, leading, draw.cycle((np.int32, np.int64)))
    return np.asarray(counts) if draw.cycle(pattern) else None


def _linear_assignment(draw):
    leading = (draw.batch,) if draw.large else draw.cycle(((2,), (3,), (), (2, 2), (1,)))
    sides = (draw.channels, 40) if draw.large else (draw.channels, draw.cycle((5, 12, 9)))
    rows, columns = sides[:: draw.cycle((1, -1, -1))]
    maximize = draw.cycle((False, False, True, False, True))
    costs = draw.rng.standard_normal((*leading, rows, columns), np.float32)
    is_forbidden = draw.rng.random(costs.shape) < draw.cycle((0, 0.8, 0, 0.3, 0, 0, 0.95))
    costs[is_forbidden] = -np.inf if maximize else np.inf
    arrays = {
        "costs": costs,
        "row_counts": _counts(draw, leading, rows, (0, 0, 1, 1, 0)),
        "column_counts": _counts(draw, leading, columns, (0, 1, 0)),
    }
    return arrays, {"maximize": maximize}


def _boxes(draw, shape, spread):
    """Whole numbers, whose overlaps come out the same in any precision. Some boxes are inverted."""
    starts = draw.rng.integers(0, spread, (*shape, 2))
    return np.float32(
        np.concatenate([starts, starts + draw.rng.integers(-1, 12, starts.shape)], -1)
    )


def _match_boxes(draw):
    batches = draw.cycle(((1, 1), (0, 1), (1, 1), (0, 0), (1, 1), (1, 0)))
    first, second = ((draw.batch,) * has_batch for has_batch in batches)
    anchors, targets = (3000, 37) if draw.large else (20 + 3 * draw.channels, draw.cycle((5, 1, 9)))
    spread = 60 if draw.large else 6
    arrays = {
        "anchors": _boxes(draw, (*first, anchors), spread),
        "targets": _boxes(draw, (*second, targets), spread),
        "boxes_per_image": _counts(draw, first or second, targets, (0, 1, 1)),
    }
    if draw.large:  # Neighbours in the list are neighbours on the image, as real anchors are.
        order = np.argsort(arrays["anchors"][..., 1:2], -2)
        arrays["anchors"] = np.take_along_axis(arrays["anchors"], order, -2)
    options = {
        "positive_iou": draw.cycle((0.25, 0.5, 0.7)),
        "negative_iou": draw.cycle((0.125, 0.25, 0.0, 0.2)),
        "best_anchors": draw.cycle((True, False, True, True, False)),
    }
    return arrays, options


class MatchingCase(Case):
    reference = reference
    makers = {"linear_assignment": _linear_assignment, "match_boxes": _match_boxes}
    never_rounded = ("anchors", "targets")
    per_row = ("costs", "row_counts", "column_counts", "anchors", "targets", "boxes_per_image")
    elements_worth_threads = 60_000

    def raw_inputs(self):
        return {"target_counts" if x == "boxes_per_image" else x: y for x, y in self.arrays.items()}

    def raw_attributes(self):
        return {x: value for x, value in super().raw_attributes().items() if x not in self.arrays}


FAMILY = MatchingCase
