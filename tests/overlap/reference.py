"""Overlaps by clipping polygons, and their gradients by complex steps. See support/reference.py."""

import itertools

import numpy as np

from tests.support.reference import Result

_STEP = 1e-30


def corners(box, clockwise=False, angle_unit="radians"):
    """Returns them in the order that gives a positive area."""
    x, y, width, height, angle = box
    angle = angle * (np.pi / 180 if angle_unit == "degrees" else 1) * (-1 if clockwise else 1)
    cosine, sine = np.cos(angle), np.sin(angle)
    offsets = [(u * width / 2, v * height / 2) for u, v in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    return [(x + u * cosine + v * sine, y + v * cosine - u * sine) for u, v in offsets]


def _around(polygon):
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def _clipped(polygon, start, end):
    """Keeps what lies to the left of a line."""

    def side(point):
        along = end[0] - start[0], end[1] - start[1]
        return along[0] * (point[1] - start[1]) - along[1] * (point[0] - start[0])

    kept = []
    for p, q in _around(polygon):
        here, there = side(p), side(q)
        if here.real >= 0:
            kept.append(p)
        if (here.real >= 0) != (there.real >= 0):
            share = here / (here - there)
            kept.append((p[0] + share * (q[0] - p[0]), p[1] + share * (q[1] - p[1])))
    return kept


def _ratio(first, second, mode, **angles):
    if min(x.real for x in (*first[2:4], *second[2:4])) <= 0:
        return 0.0
    polygon = corners(first, **angles)
    for edge in _around(corners(second, **angles)):
        polygon = _clipped(polygon, *edge)
    shared = sum(p[0] * q[1] - p[1] * q[0] for p, q in _around(polygon)) / 2
    area = first[2] * first[3]
    return shared / (area if mode == "iof" else area + second[2] * second[3] - shared)


def _circles_meet(first, second):
    radii = [np.hypot(x[..., 2], x[..., 3]) / 2 for x in (first, second)]
    return np.linalg.norm(first[..., :2] - second[..., :2], axis=-1) < sum(radii)


def rotated_iou(
    boxes1, boxes2, *, pairwise=True, mode="iou", clockwise=False, angle_unit="radians"
):
    options = {"mode": mode, "clockwise": clockwise, "angle_unit": angle_unit}
    firsts, seconds = np.float64(boxes1), np.float64(boxes2)
    if pairwise:
        firsts, seconds = np.broadcast_arrays(firsts[..., None, :], seconds[..., None, :, :])
    output = np.zeros(firsts.shape[:-1])
    for at in map(tuple, np.argwhere(_circles_meet(firsts, seconds))):
        output[at] = _ratio(firsts[at].tolist(), seconds[at].tolist(), **options)

    def backward(grad):
        slopes = np.zeros((2, *firsts.shape))
        for at in map(tuple, np.argwhere(output)):
            for side, column in itertools.product(range(2), range(5)):
                pair = [firsts[at].tolist(), seconds[at].tolist()]
                pair[side][column] += _STEP * 1j
                slopes[side][at][column] = grad[at] * _ratio(*pair, **options).imag / _STEP
        if pairwise:
            return {"boxes1": slopes[0].sum(-2), "boxes2": slopes[1].sum(-3)}
        return {"boxes1": slopes[0], "boxes2": slopes[1]}

    return Result(output, backward)


def rotated_nms(
    boxes,
    scores,
    max_output_size,
    *,
    iou_threshold=0.5,
    score_threshold=None,
    classes=None,
    clockwise=False,
    angle_unit="radians",
):
    def overlaps(kept, box):
        return rotated_iou(kept, box[None], clockwise=clockwise, angle_unit=angle_unit).output

    return _suppress(
        overlaps, boxes, scores, max_output_size, iou_threshold, score_threshold, classes
    )


def nms(boxes, scores, max_output_size, *, iou_threshold=0.5, score_threshold=None, classes=None):
    return _suppress(
        _upright_iou, boxes, scores, max_output_size, iou_threshold, score_threshold, classes
    )


def _upright_iou(kept, box):
    kept, box = np.float64(kept), np.float64(box)
    sides = np.minimum(kept[:, 2:], box[2:]) - np.maximum(kept[:, :2], box[:2])
    shared = np.maximum(sides, 0).prod(1)
    union = (kept[:, 2:] - kept[:, :2]).prod(1) + (box[2:] - box[:2]).prod() - shared
    return np.float32(shared / np.where(shared > 0, union, 1))


def _suppress(overlaps, boxes, scores, most, iou_threshold, score_threshold, classes):
    output = np.full((*scores.shape[:-1], most), -1, np.int32)
    labels = np.zeros(scores.shape) if classes is None else classes
    eligible = ~np.isnan(scores) if score_threshold is None else scores > score_threshold
    for image in np.ndindex(scores.shape[:-1]):
        rows, kept = boxes[image], []
        for box in sorted(np.flatnonzero(eligible[image]), key=lambda i: -scores[image][i]):
            if len(kept) == most:
                break
            rivals = np.array(kept, int)[labels[image][kept] == labels[image][box]]
            if not (overlaps(rows[rivals], rows[box]) > iou_threshold).any():
                kept.append(box)
        output[image][: len(kept)] = kept
    return Result(output, lambda _: {})


def select_detections(
    boxes,
    scores,
    max_detections,
    *,
    iou_threshold=0.5,
    score_threshold=0.05,
    class_agnostic=False,
    clockwise=False,
    angle_unit="radians",
):
    """Returns each detection's index and class, side by side."""
    *leading, count, classes = scores.shape
    per_class = boxes if boxes.ndim > scores.ndim else boxes[..., None, :]
    rows = np.broadcast_to(per_class, (*scores.shape, boxes.shape[-1]))
    labels = np.broadcast_to(np.arange(classes), scores.shape)
    if class_agnostic:
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(-1, keepdims=True)
        scores, labels = np.where(labels == best, scores, np.nan), 0 * labels
    rows, scores, labels = (
        x.reshape(*leading, count * classes, *x.shape[len(leading) + 2 :])
        for x in (rows, scores, labels)
    )
    options = {
        "iou_threshold": iou_threshold,
        "score_threshold": score_threshold,
        "classes": labels,
    }
    if rows.shape[-1] == 5:
        options |= {"clockwise": clockwise, "angle_unit": angle_unit}
    kept = (rotated_nms if rows.shape[-1] == 5 else nms)(
        rows, scores, max_detections, **options
    ).output
    return Result(
        np.where(kept[..., None] < 0, -1, np.stack(np.divmod(kept, classes), -1)), lambda _: {}
    )
