"""Seeded, valid inputs for resizing."""

import numpy as np

from tests.resizing import reference
from tests.support.family import Case, values

RULES = {
    "bilinear": {},
    "bicubic, antialias": {"mode": "bicubic", "antialias": True},
    "nearest": {"mode": "nearest"},
    "bilinear, align_corners": {"align_corners": True},
    "area": {"mode": "area"},
    "bicubic": {"mode": "bicubic"},
    "lanczos": {"mode": "lanczos", "antialias": True},
    "nearest-exact": {"mode": "nearest-exact"},
    "bilinear, antialias": {"antialias": True},
    "bicubic, align_corners": {"mode": "bicubic", "align_corners": True},
}


def _interpolate(draw):
    options = dict(draw.cycle(list(RULES.values())))
    if draw.large:
        return {"features": draw.map()}, options | {"size": draw.cycle(((64, 112), (25, 28)))}
    sides = (4, *draw.map_size) if draw.seed % 5 == 3 else draw.map_size
    factors = draw.cycle(((1.5, 0.7, 2.1), (2, 0.45, 0.6), (0.5, 2.6, 1), (1.3, 1.7, 0.35)))
    if draw.seed % 3 == 2:
        options["scale_factor"] = factors[-len(sides) :]
    else:
        options["size"] = tuple(int(x) + 1 for x in np.multiply(sides, factors[-len(sides) :]))
    return {"features": draw.map(map_size=sides)}, options


class ResizingCase(Case):
    reference = reference
    makers = {"interpolate": _interpolate}
    map_name = "features"
    values = linear = per_row = with_channels = ("features",)
    reads_bytes = True
    elements_worth_threads = 2_000_000
    nouns = ("size",)

    def raw_inputs(self):
        size = self.options.get("size")
        return self.arrays | {"canvas": None if size is None else np.zeros((*size, 0), np.int32)}

    def raw_attributes(self):
        attributes = super().raw_attributes()
        attributes.pop("size", None)
        factors = attributes.pop("scale_factor")
        listed = [] if factors is None else np.ravel(factors).tolist()
        return attributes | {"scale_factors": list(map(str, listed))}


FAMILY = ResizingCase


def drawn(shape, size=None, **options):
    """A case of a chosen size."""
    arrays = {"features": values(np.random.default_rng(shape), shape)}
    return ResizingCase(
        "interpolate", arrays, options if size is None else options | {"size": size}
    )


# Each takes a path that the ordinary cases do not. The long sides have steps that float32 holds.
UNUSUAL = {
    "several strips of one channel": drawn((1, 20, 1200, 1), (40, 4800)),
    "several strips that shrink": drawn((1, 40, 2400, 3), (20, 600), antialias=True),
    "several bands": drawn((1, 150, 400, 2), (300, 800), mode="bicubic"),
    "small images that share a tile": drawn((70, 3, 2, 1), (7, 5), mode="bicubic"),
    "rows and columns that are skipped": drawn((2, 41, 50, 20), (5, 6)),
    "skipped pixels of one channel": drawn((1, 64, 640, 1), (8, 20), mode="nearest"),
    "only the height changing": drawn((3, 5, 6, 3), (11, 6), mode="bicubic"),
    "only the depth changing": drawn((2, 3, 4, 5, 2), (7, 4, 5)),
    "the same size": drawn((2, 4, 5, 3), (4, 5), mode="lanczos", antialias=True),
    "a factor that keeps the size": drawn((1, 9, 8, 2), scale_factor=1.1),
    "a bicubic factor that keeps the size": drawn((1, 9, 8, 2), scale_factor=1.1, mode="bicubic"),
    "a volume of several tiles": drawn((1, 9, 40, 40, 4), (18, 80, 80)),
    "a volume that shrinks": drawn((1, 16, 20, 24, 8), (4, 5, 6), mode="bicubic", antialias=True),
    "one pixel in": drawn((2, 1, 1, 24), (17, 19), mode="bicubic", align_corners=True),
    "one pixel out": drawn((2, 33, 37, 5), (1, 1), mode="area"),
    "one pixel out, with align_corners": drawn((1, 4, 5, 2), (1, 1), align_corners=True),
    "no channels": drawn((1, 2, 3, 0), (4, 4)),
    "no rows in": drawn((2, 0, 3, 4), (2, 2), antialias=True),
    "no columns out": drawn((2, 3, 3, 4), (5, 0)),
    "no images": drawn((0, 3, 3, 4), (2, 2), mode="area"),
}


def with_infinity(rule, channels):
    """Returns a case with two infinite pixels, and which of its outputs must stay finite.

    A third of the width puts samples on pixels' centres, where the neighbours have no weight.
    """
    case = drawn((1, 8, 12, channels), (16, 4), **RULES[rule])
    case.maps[...] = 0
    case.maps[0, (4, 1), (5, 10)] = 1
    untouched = abs(case.replace().output) < 1e-12
    case.maps[0, (4, 1), (5, 10)] = np.inf
    return case, untouched
