"""Seeded, valid inputs for the sampling ops.

Coordinates are short binary fractions. Positions are then exact in float32, so samples on a pixel's
centre, a tie or a border are safe, and are common.
"""

import numpy as np

from tests.sampling import reference
from tests.support.family import Case, Draw, raw_window, values
from tests.support.reference import pair


class _Draw(Draw):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        if self.large:  # Still many chunks, and the reference's matrices stay small.
            self.map_size = 20, 35

    def fractions(self, shape, low, high, parts):
        drawn = self.rng.integers(low * parts, high * parts + 1, shape) / parts
        far = self.rng.random(shape) < 0.05
        return np.float32(np.where(far, 4 * drawn, drawn))

    def groups(self):
        """Returns how many there are, and the channels of all."""
        count = self.cycle((2, 1, 3, 4, 1))
        return count, count * (self.channels // (3 if self.large else 1))


def _grid_sample(draw):
    volume = draw.cycle((False, False, True, False, False))
    options = {
        "mode": draw.cycle(
            ("bilinear", "nearest", "bilinear", "bilinear" if volume else "bicubic")
        ),
        "padding_mode": draw.cycle(("zeros", "border", "reflection")),
        "align_corners": draw.cycle((False, True), every=4),
        "coordinates": draw.cycle(("normalized",) * 6 + ("pixels",)),
    }
    sides = (3, *draw.map_size) if volume else draw.map_size
    sites = (
        (30, 31) if draw.large else draw.cycle(((5, 7), (4, 3), (2, 3, 4), (300,), (1, 1), (9,)))
    )
    shape = draw.batch, *sites, len(sides)
    in_pixels = options["coordinates"] == "pixels"
    grid = draw.fractions(shape, -2, 16, 8) if in_pixels else draw.fractions(shape, -1.25, 1.25, 64)
    return {"features": draw.map(map_size=sides), "grid": grid}, options


def _dense_image_warp(draw):
    flow = draw.fractions((draw.batch, *draw.map_size, 2), -3, 3, 16)
    return {"image": draw.map(), "flow": flow}, {}


def _deform_attention(draw):
    heads, channels = draw.groups()
    levels = draw.cycle((2, 3, 1, 4))
    shapes = np.int32([[-(-n // 2**level) for n in draw.map_size] for level in range(levels)])
    counts = [1, 3, 6, 2][:levels] if draw.cycle((True, False, False)) else None
    points = (sum(counts),) if counts else (levels, draw.cycle((4, 1, 2, 3, 70)))
    shape = draw.batch, 90 if draw.large else draw.cycle((5, 1, 23)), heads, *points
    arrays = {
        "values": values(draw.rng, (draw.batch, shapes.prod(1).sum(), heads, channels // heads)),
        "locations": draw.fractions((*shape, 2), -0.125, 1.125, 128),
        "weights": values(draw.rng, shape),
        "level_shapes": shapes,
    }
    mode = draw.cycle(("bilinear",) * 4 + ("discrete",))
    return arrays, {"points_per_level": counts, "mode": mode}


def _deform_aggregate(draw):
    groups, channels = draw.groups()
    window = {
        "kernel_size": draw.cycle(((3, 2), 3, 1, (1, 3), 3, (2, 5))),
        "strides": draw.cycle((2, 1, (1, 2), (3, 1), 1)),
        "padding": draw.cycle(("SAME", 1, "VALID", ((0, 2), (1, 0)), "SAME", (2, 1), "SAME")),
        "dilations": draw.cycle((1, 1, (2, 1), 1, 2, 1, 1)),
    }
    hollow = window["kernel_size"] in (3, (1, 3)) and draw.cycle((False, True))
    taps = np.prod(pair(window["kernel_size"])) - hollow
    shape = draw.batch, *map(len, reference.window_centres(draw.map_size, **window))
    arrays = {
        "features": draw.map(channels),
        "offsets": draw.fractions((*shape, 2 * groups * taps), -2.5, 2.5, 16),
        "weights": values(draw.rng, (*shape, groups * taps)),
    }
    return arrays, window | {"offset_scale": draw.cycle((2.0, 1.0, 0.5)), "remove_center": hollow}


def _as_volume(case):
    features, grid = case.arrays.values()
    if features.ndim == 5:
        return case
    return case.replace(
        features=np.stack([features, -features / 2, np.roll(features, 1, 1)], 1),
        grid=np.concatenate([grid, np.roll(grid[..., :1], 1, 1)], -1),
        mode="bilinear",
    )


class SamplingCase(Case):
    reference = reference
    never_rounded = ("grid", "locations")
    draw = _Draw
    makers = {
        "grid_sample": _grid_sample,
        "dense_image_warp": _dense_image_warp,
        "deform_attention": _deform_attention,
        "deform_aggregate": _deform_aggregate,
    }
    flavours = {"grid_sample-volume": _as_volume}
    values = ("features", "image", "values")
    linear = (*values, "weights")
    positions = ("grid", "flow", "locations", "offsets")
    per_row = (*linear, *positions)
    # Each row has its own map, so repeating rows of one point would copy hundreds of megabytes.
    case_for_threads = "small8"
    one_for_all_rows = ("level_shapes",)
    nouns = ("kernel",)

    @property
    def map_name(self):
        return self.given(self.values)[0]

    @property
    def with_channels(self):
        if self.op == "deform_attention":
            return ()
        return "features", "image", "flow", "offsets", "weights"

    @property
    def reads_bytes(self):
        return self.op in ("grid_sample", "dense_image_warp")

    def raw_attributes(self):
        attributes = super().raw_attributes()
        if self.op == "deform_attention":
            return attributes | {"points_per_level": attributes["points_per_level"] or []}
        return raw_window(attributes) if self.op == "deform_aggregate" else attributes

    def off_pixel_centres(self):
        (name,) = self.given(self.positions)
        step = 2**-6 if name in ("flow", "offsets") else 2**-13
        return self.replace(**{name: self.arrays[name] + np.float32(step)})


FAMILY = SamplingCase
SAMPLING_OPS = tuple(SamplingCase.makers)
