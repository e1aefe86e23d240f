"""Average precision at an overlap of 0.5, by the rules of Pascal VOC since 2010."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tf_roiops

from .model import MAX_OVERLAP
from .serve import Found
from .voc import Photo


def detection_ap50(photos: list[Photo], found: list[Found], names: list[str]) -> float:
    """Averages over the classes that the photographs hold."""
    results = []
    for number, name in enumerate(names, 1):
        ranked = [
            (one["boxes"][mine], one["scores"][mine])
            for one in found
            for mine in [(one["classes"] == number) & (one["scores"] > 0)]
        ]
        results.append(_average_precision(photos, ranked, name.__eq__))
    return float(np.nanmean(results))


def proposal_ap50(photos: list[Photo], found: list[Found]) -> float:
    """Ignores classes. Proposals are first thinned out as detections are, to be fair to them."""
    ranked = []
    for one in found:
        boxes, scores = one["proposals"], one["objectness"]
        kept = tf_roiops.nms(
            boxes, scores, len(scores), iou_threshold=MAX_OVERLAP, score_threshold=0
        ).numpy()
        kept = kept[kept >= 0]
        ranked.append((boxes[kept], scores[kept]))
    return _average_precision(photos, ranked, lambda label: True)


def _average_precision(
    photos: list[Photo],
    ranked: list[tuple[NDArray[Any], NDArray[Any]]],
    wanted: Callable[[str], bool],
) -> float:
    outcomes: list[tuple[float, bool]] = []
    objects = 0
    for photo, (boxes, scores) in zip(photos, ranked, strict=True):
        mine = np.array([wanted(label) for label in photo.labels], bool)
        difficult, claimed = photo.difficult[mine], set()
        objects += int(np.sum(~difficult))
        for overlaps, score in zip(
            tf_roiops.box_iou(boxes, photo.boxes[mine]).numpy(), scores, strict=True
        ):
            if overlaps.max(initial=0) < 0.5:
                outcomes.append((score, False))
            elif not difficult[nearest := overlaps.argmax()]:
                outcomes.append((score, nearest not in claimed))
                claimed.add(nearest)
    if not objects:
        return float("nan")
    hits = np.array([hit for _, hit in sorted(outcomes, key=lambda pair: -pair[0])], bool)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    best_from_here_on = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from_here_on[hits].sum() / objects)
