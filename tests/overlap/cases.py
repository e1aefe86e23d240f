"""Seeded, valid inputs for the overlap ops. No edges coincide: test_geometry.py has those."""

import numpy as np

from tests.overlap import reference
from tests.support.family import Case, values


def _boxes(draw, shape, angle_unit, spread):
    scales = np.array([spread, spread, 8, 8, 64 if angle_unit == "degrees" else 2])
    drawn = values(draw.rng, (*shape, 5), scales)
    drawn[..., 2:4] = np.maximum(abs(drawn[..., 2:4]), 2)
    drawn[draw.rng.random(shape) < 0.05, 2] = -1
    return drawn


def _angles(draw):
    return {
        "clockwise": draw.cycle((False, True), every=2),
        "angle_unit": draw.cycle(("radians", "radians", "degrees")),
    }


def _leading(draw):
    return (draw.batch,) if draw.large else draw.cycle(((draw.batch,), (), (3,), (2, 2), (1,)))


def _rotated_iou(draw):
    pairwise = draw.cycle((True, True, False, True, True, True, False))
    options = {"pairwise": pairwise, "mode": draw.cycle(("iou", "iof", "iou", "iou"))}
    options |= _angles(draw)
    leading = _leading(draw)
    counts = (
        draw.cycle(((150, 40), (3, 1100))) if draw.large else (draw.cycle((6, 1, 9)), draw.channels)
    )
    spread = 3 if not pairwise else 32 if draw.large else 2 + counts[1] ** 0.5
    first, second = (
        _boxes(draw, (*leading, count if pairwise else counts[1]), options["angle_unit"], spread)
        for count in counts
    )
    return {"boxes1": first, "boxes2": second}, options


def _rotated_nms(draw):
    options = {
        "max_output_size": 600 if draw.large else draw.cycle((12, 40, 3, 1, 70)),
        "iou_threshold": draw.cycle((0.2, 0.1, 0.0, 0.3, 1.0, 0.5, 0.15)),
    } | _angles(draw)
    shape = *_leading(draw), 700 if draw.large else 14 + draw.channels // 2
    arrays = {
        "boxes": _boxes(draw, shape, options["angle_unit"], shape[-1] ** 0.5),
        # Many are equal.
        "scores": np.round(4 * values(draw.rng, shape)) / 4,
        "classes": draw.rng.integers(0, 3, shape, draw.cycle((np.int32, np.int32, np.int64))),
        "score_threshold": draw.cycle((None, np.array(-0.5, np.float32), None)),
    }
    return arrays | draw.cycle(({}, {"classes": None})), options


def _upright(rotated):
    return np.concatenate([rotated[..., :2], rotated[..., :2] + rotated[..., 2:4]], -1)


def _nms(draw):
    arrays, options = _rotated_nms(draw)
    del options["clockwise"], options["angle_unit"]
    return arrays | {"boxes": _upright(arrays["boxes"])}, options


def _select_detections(draw):
    options = {
        "max_detections": 200 if draw.large else draw.cycle((12, 40, 3, 1, 70)),
        "iou_threshold": draw.cycle((0.2, 0.1, 0.0, 0.3, 1.0, 0.5, 0.15)),
        "class_agnostic": draw.cycle((False, False, True, False, True)),
    } | _angles(draw)
    classes = 5 if draw.large else min(draw.channels, 33)
    shape = *(_leading(draw) or (2,)), 300 if draw.large else 19, classes
    class_axis = draw.cycle(((), (classes,), (), (1,), (classes,), (), ()))
    boxes = _boxes(draw, (*shape[:-1], *class_axis), options["angle_unit"], shape[-2] ** 0.5)
    arrays = {
        "boxes": draw.cycle((_upright, np.asarray, _upright))(boxes),
        "scores": np.round(4 * values(draw.rng, shape)) / 4,
        "score_threshold": draw.cycle(
            (None, np.array(0.25, np.float32), np.array(-1, np.float32)), every=2
        ),
    }
    return arrays, options


class OverlapCase(Case):
    reference = reference
    makers = {
        "rotated_iou": _rotated_iou,
        "rotated_nms": _rotated_nms,
        "nms": _nms,
        "select_detections": _select_detections,
    }
    positions = ("boxes1", "boxes2")
    never_rounded = (*positions, "boxes")
    per_row = (*positions, "boxes", "scores", "classes")
    one_for_all_rows = ("score_threshold",)
    elements_worth_threads = 200_000

    def as_tensor(self, result):
        if self.op != "select_detections":
            return result
        from tests.support.framework import stack

        return stack([result["indices"], result["classes"]], -1)

    def raw_attributes(self):
        return {x: value for x, value in super().raw_attributes().items() if x not in self.arrays}


FAMILY = OverlapCase
