"""Seeded, valid inputs for the box ops, with the image index in the boxes' first column.

Boxes are drawn again until no sample count, level, bin edge or validity test is near enough to a
threshold for float32 to decide it otherwise.
"""

import functools

import numpy as np

from tests.boxes import reference
from tests.boxes.reference import geometry
from tests.boxes.reference.align import samples_at
from tests.support.family import Case, Draw, values
from tests.support.reference import pair

LEARN_BOXES = (
    "roi_align",
    "multilevel_roi_align",
    "roi_align_rotated",
    "multilevel_roi_align_rotated",
)

_SCALES = (0.25, 1.0, 0.5, 0.0625, float(np.float32(0.3)), 2.0, 0.125)
_RATIOS = (2, 0, (1, 3), -1, 1, (0, 2), 3)
_OUTPUT_SIZES = ((3, 2), (2, 5), 7, 1, (4, 3))
_MARGIN = 2e-4  # in map pixels: some 20 float32 roundings of a position near 100


class _Draw(Draw):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.output_size = self.cycle((7, (5, 6)) if self.large else _OUTPUT_SIZES)

    def position_sensitive_features(self, group_size):
        """Returns features and their pooled depth, capped so that the map stays a few MB."""
        groups = np.prod(pair(group_size))
        depth = min(self.channels, (600 if self.large else 2400) // groups)
        return self.map(depth * groups), depth

    def boxes(self, scale, is_safe, convert=lambda box: box):
        """Returns boxes of every kind, in no order; `is_safe(k, box)` may refuse a draw."""
        kinds = ["inside", "across", "inside", "across", "tiny", "around", "outside"]
        kinds += ["empty", "inverted", "inverted_y", "padding"] + ["crowded"] * 25 * self.large
        rows = []
        for k, kind in enumerate(self.rng.permutation(kinds)):
            # With some options every box of a kind puts a sample on the map's edge.
            for attempt in [kind] * 100 + ["tiny"] * 1000:
                box = np.float32(convert(self._corners(attempt) / scale))
                if is_safe(k, box):
                    break
            else:
                raise RuntimeError(f"no safe box for seed {self.seed}")
            rows.append([-1 if kind == "padding" else self.rng.integers(self.batch), *box])
        return np.array(rows, np.float32)

    def _corners(self, kind):
        centre_range, size_range = {
            "across": ((-0.1, 1.1), (0.4, 0.9)),
            "tiny": ((0.1, 0.9), (0.005, 0.06)),
            "around": ((0.4, 0.6), (1.3, 1.6)),
            "outside": ((1.6, 1.8), (0.1, 0.4)),
            "empty": ((0.1, 0.9), (0, 0)),
            "inverted": ((0.3, 0.7), (-0.5, -0.1)),
            "crowded": ((0.4, 0.5), (0.05, 0.35)),
        }.get(kind, ((0.3, 0.7), (0.15, 0.6)))
        centre, size = self.rng.uniform(*centre_range, 2), self.rng.uniform(*size_range, 2)
        if kind == "inverted_y":
            size[1] *= -1
        return np.concatenate([centre - size / 2, centre + size / 2]) * (self.map_size[::-1] * 2)


def _clear_of(positions, *thresholds):
    return all((abs(positions - threshold) > _MARGIN).all() for threshold in thresholds)


def _clear_of_integers(positions):
    return _clear_of(positions, np.round(positions))


def _safe_samples(y, x, size, output_size, map_size):
    """Whether the sample counts and the validity of each sample survive rounding."""
    steps = np.divide(size, pair(output_size))
    counts_are_safe = _clear_of_integers(steps[steps != 0])
    return counts_are_safe and _clear_of(y, -1, map_size[0]) and _clear_of(x, -1, map_size[1])


def _safe_align(box, map_size, output_size, spatial_scale, sampling_ratio, aligned=True):
    y, x = geometry.align_points(box, output_size, spatial_scale, sampling_ratio, aligned)
    size = (box[2:] - box[:2])[::-1] * spatial_scale
    return _safe_samples(y, x, size, output_size, map_size)


def _safe_edges(box, map_size, output_size, spatial_scale, rule):
    axes = zip(box[1::-1], box[:1:-1], pair(output_size), map_size, strict=True)
    return all(
        np.array_equal(
            geometry.pixel_ranges(low, high, bins, spatial_scale, size, rule, np.float32),
            geometry.pixel_ranges(low, high, bins, spatial_scale, size, rule, np.float64),
        )
        for low, high, bins, size in axes
    )


def _near_ties(case):
    """Marks the outputs of a max-mode `roi_align` whose two best samples could swap."""
    options = {"spatial_scale": 1.0, "sampling_ratio": 0, "aligned": True} | case.options
    del options["mode"]
    near = np.zeros(case.output.shape, bool)
    for k, box in enumerate(case.arrays["boxes"]):
        if box[0] == -1:
            continue
        image = case.arrays["features"][int(box[0])]
        y, x = geometry.align_points(box[1:], **options)
        if y.shape[-1] > 1:
            read = samples_at(y, x, image.shape).read(image, np.arange(image.shape[-1]))
            ranked = np.sort(read, axis=2)
            near[k] = ranked[:, :, -1] - ranked[:, :, -2] < 1e-3
    return near


def _align_options(draw):
    return {
        "output_size": draw.output_size,
        "spatial_scale": draw.cycle(_SCALES),
        "sampling_ratio": _RATIOS[(draw.seed + draw.seed // 7) % len(_RATIOS)],
    }


def _roi_align(draw):
    options = _align_options(draw) | {"aligned": draw.cycle((True, True, False, False, True))}
    boxes = draw.boxes(
        options["spatial_scale"], lambda _, box: _safe_align(box, draw.map_size, **options)
    )
    mode = draw.cycle(("avg", "avg", "max"))
    return {"features": draw.map(), "boxes": boxes}, options | {"mode": mode}


def _ps_roi_align(draw):
    options = _align_options(draw)
    features, _ = draw.position_sensitive_features(draw.output_size)
    boxes = draw.boxes(
        options["spatial_scale"], lambda _, box: _safe_align(box, draw.map_size, **options)
    )
    return {"features": features, "boxes": boxes}, options


def _multilevel_roi_align(draw, rotated=False):
    options = _align_options(draw) | {"aligned": draw.cycle((True, False, True))}
    del options["spatial_scale"]
    options |= _angles(draw) if rotated else {}
    count, given_levels = draw.cycle((3, 4, 2, 1, 3)), draw.cycle((False, False, False, True))
    finest = draw.cycle((2, 3, 0))
    ratio = 0.75 if given_levels else 0.5
    scales = [2.0**-finest * ratio**level for level in range(count)]
    sizes = [tuple(int(np.ceil(n * ratio**i)) for n in draw.map_size) for i in range(count)]
    # A box a quarter as large as the image goes to the second map, so that every map gets some.
    quarter = max(round(np.sqrt(np.prod(draw.map_size)) / scales[0] / 4), 1)
    shift = draw.cycle((0, 1))
    rule = {"canonical_size": quarter * 2**shift, "canonical_level": finest + 1 + shift}

    def is_safe(_, box):
        upright = np.float32([0, 0, *box[2:4]]) if rotated else box
        found = {geometry.pyramid_level(upright * f, scales, **rule) for f in (0.999, 1.001)}
        return len(found) == 1 and all(
            (_safe_rotated if rotated else _safe_align)(box, size, spatial_scale=scale, **options)
            for size, scale in zip(sizes, scales, strict=True)
        )

    arrays = {
        "features": [draw.map(map_size=size) for size in sizes],
        "boxes": draw.boxes(scales[0], is_safe, *([_rotation(draw, options)] if rotated else [])),
    }
    if given_levels:
        arrays["levels"] = draw.rng.integers(count, size=len(arrays["boxes"]), dtype=np.int32)
    return arrays, options | {"spatial_scales": scales} | ({} if given_levels else rule)


def _angles(draw):
    return {
        "clockwise": draw.cycle((False, True)),
        "angle_unit": draw.cycle(("radians", "degrees"), every=2),
    }


def _rotation(draw, options):
    turn = 360 if options["angle_unit"] == "degrees" else 2 * np.pi
    return lambda box: [
        *(box[:2] + box[2:]) / 2,
        *(box[2:] - box[:2]),
        draw.rng.uniform(-turn, turn),
    ]


def _safe_rotated(box, map_size, **options):
    y, x = geometry.rotated_points(box, **options)
    size = box[3:1:-1] * options["spatial_scale"]
    return _safe_samples(y, x, size, options["output_size"], map_size)


def _roi_align_rotated(draw):
    options = _align_options(draw) | {"aligned": draw.cycle((True, True, False))} | _angles(draw)
    features = draw.map()
    boxes = draw.boxes(
        options["spatial_scale"],
        lambda _, box: _safe_rotated(box, draw.map_size, **options),
        _rotation(draw, options),
    )
    return {"features": features, "boxes": boxes}, options


def _whole_pixel_boxes(draw, options, rule):
    return draw.boxes(
        options["spatial_scale"],
        lambda _, box: _safe_edges(box, draw.map_size, rule=rule, **options),
    )


def _roi_pool(draw):
    options = {"output_size": draw.output_size, "spatial_scale": draw.cycle(_SCALES)}
    return {"features": draw.map(), "boxes": _whole_pixel_boxes(draw, options, "max")}, options


def _ps_roi_pool(draw):
    options = {"output_size": draw.output_size, "spatial_scale": draw.cycle(_SCALES)}
    group_size = draw.cycle((None, (2, 3), 1, None, 4, (3, 1), 2))
    convention = draw.cycle(("mxnet", "torchvision"))
    features, _ = draw.position_sensitive_features(group_size or draw.output_size)
    arrays = {"features": features, "boxes": _whole_pixel_boxes(draw, options, convention)}
    return arrays, options | {"group_size": group_size, "convention": convention}


def _deform_ps_roi_pool(draw):
    options = {
        "output_size": draw.output_size,
        "spatial_scale": draw.cycle(_SCALES),
        "sampling_ratio": draw.cycle((2, 3, 4, 1)),
        "offset_scale": draw.cycle((0.125, 0.25, float(np.float32(0.1)))),
    }
    group_size = draw.cycle((None, 1, (2, 3), None, 1, 3))
    features, depth = draw.position_sensitive_features(group_size or draw.output_size)
    divisors = [n for n in range(1, 6) if depth % n == 0]
    classes = draw.cycle((divisors[-1], 1, divisors[len(divisors) // 2]))
    parts = pair(draw.cycle((draw.output_size, draw.output_size, (2, 3), 1, (5, 4), 8, 2)))
    has_offsets = draw.cycle((True,) * 4 + (False, True))
    offsets = {}

    def is_safe(k, box):
        offsets[k] = values(draw.rng, (*parts, 2 * classes)) * has_offsets
        for one_class in np.split(offsets[k], classes, axis=-1):
            points = geometry.deformed_points(box, one_class, **options)[:2]
            for axis, size in zip(points, draw.map_size, strict=True):
                # The slope jumps at each pixel centre, which only the offsets' gradient sees.
                slopes_are_safe = not has_offsets or _clear_of_integers(axis)
                if not (slopes_are_safe and _clear_of(axis, -0.5, size - 0.5)):
                    return False
        return True

    arrays = {"features": features, "boxes": draw.boxes(options["spatial_scale"], is_safe)}
    arrays["offsets"] = np.stack(list(offsets.values())) if has_offsets else None
    return arrays, options | {"group_size": group_size}


def _with_levels(case):
    levels = np.arange(len(case.arrays["boxes"]), dtype=np.int32) % len(case.arrays["features"])
    return BoxCase(case.op, case.arrays | {"levels": levels}, case.options, case.seed)


class BoxCase(Case):
    """The small case of each op has `output_size=(3, 2)`."""

    reference = reference
    never_rounded = ("boxes",)
    draw = _Draw
    makers = {
        "roi_align": _roi_align,
        "multilevel_roi_align": _multilevel_roi_align,
        "roi_align_rotated": _roi_align_rotated,
        "multilevel_roi_align_rotated": functools.partial(_multilevel_roi_align, rotated=True),
        "roi_pool": _roi_pool,
        "ps_roi_pool": _ps_roi_pool,
        "ps_roi_align": _ps_roi_align,
        "deform_ps_roi_pool": _deform_ps_roi_pool,
    }
    flavours = {
        "roi_align-max": lambda case: case.replace(mode="max"),
        "multilevel_roi_align-levels": _with_levels,
    }
    large_counts = {"roi_align": 3}
    map_name = "features"
    reads_bytes = True
    values = linear = ("features",)
    positions = ("offsets",)
    per_row = ("boxes", "levels", "offsets")
    with_channels = ("features", "offsets")
    nouns = ("box",)

    @property
    def selects(self):
        return self.op == "roi_pool" or self.options.get("mode") == "max"

    @functools.cached_property
    def grad_output(self):
        grad = super().grad_output
        if self.options.get("mode") == "max":
            grad[_near_ties(self)] = 0
        return grad

    def raw_attributes(self):
        attributes = super().raw_attributes()
        attributes.pop("levels", None)
        if self.op in LEARN_BOXES:
            attributes.setdefault("box_gradients", False)
        if "group_size" in attributes:
            attributes["group_size"] = attributes["group_size"] or attributes["output_size"]
        pairs = attributes.keys() & {"output_size", "group_size", "sampling_ratio"}
        return attributes | {name: list(pair(attributes[name])) for name in pairs}

    def quick_to_trace(self):
        if "sampling_ratio" not in self.options:
            return self
        # Loops take longest, so one op stands for the others whose ratio may be adaptive.
        return self.replace(sampling_ratio=0 if self.op == "roi_align" else 1)


FAMILY = BoxCase
BOX_OPS = tuple(BoxCase.makers)
BOX_VARIANTS = (*BOX_OPS, *BoxCase.flavours)
