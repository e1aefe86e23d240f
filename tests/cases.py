"""Seeded, valid inputs for every op, with the reference's answers. Needs only NumPy.

    for name in cases.names("roi_align"):
        case = cases.get("roi_align", name)
        output = tf_roiops.roi_align(**case.arrays, **case.options)  # close to case.output

One answer serves every dtype: features, offsets, masks, filters and output gradients are exact in
float16 and bfloat16, and boxes and scalars in float32. Boxes are drawn again until no sample count,
level, bin edge or validity test is near enough to a threshold for float32 to decide it otherwise.
"""

import dataclasses
import functools
import zlib

import numpy as np
import reference
from reference import geometry
from reference.align import samples_at
from reference.common import pair

BOX_OPS = (
    "roi_align",
    "multilevel_roi_align",
    "roi_align_rotated",
    "roi_pool",
    "ps_roi_pool",
    "ps_roi_align",
    "deform_ps_roi_pool",
)
CONV_OPS = ("deform_conv2d", "deform_im2col")
OPS = BOX_OPS + CONV_OPS

# On both sides of every vector width and of the usual channel blocks.
CHANNELS = (3, 17, 8, 1, 65, 7, 16, 9, 64, 15, 33, 63, 130, 257, 4, 300)
LARGE_CHANNELS = (100, 300)
LARGE_MAP = (40, 70)

_SCALES = (0.25, 1.0, 0.5, 0.0625, float(np.float32(0.3)), 2.0, 0.125)
_RATIOS = (2, 0, (1, 3), -1, 1, (0, 2), 3)
_OUTPUT_SIZES = ((3, 2), (2, 5), 7, 1, (4, 3))
_MARGIN = 2e-4  # in map pixels: some 20 float32 roundings of a position near 100


@dataclasses.dataclass(eq=False)
class Case:
    """A call `op(**arrays, **options)`: channels last, the image index in the boxes' column 0."""

    op: str
    arrays: dict
    options: dict
    seed: int = 0

    @functools.cached_property
    def _result(self):
        return getattr(reference, self.op)(**self.arrays, **self.options)

    @property
    def output(self):
        return self._result.output

    @functools.cached_property
    def grad_output(self):
        grad = values(np.random.default_rng(self.seed), self.output.shape)
        if self.options.get("mode") == "max":
            grad[_near_ties(self)] = 0
        return grad

    @functools.cached_property
    def gradients(self):
        """The gradient of each differentiable argument, given `grad_output`."""
        return self._result.backward(self.grad_output)

    def replace(self, **changes):
        """Returns a new case with some arrays or options changed."""
        arrays = {k: v for k, v in changes.items() if k in self.arrays}
        options = {k: v for k, v in changes.items() if k not in self.arrays}
        return Case(self.op, self.arrays | arrays, self.options | options, self.seed)


def names(op):
    """Names a set of cases that covers the op's options and every count in `CHANNELS`."""
    large = len(LARGE_CHANNELS) + (op in ("roi_align", "deform_conv2d"))
    return [f"small{i}" for i in range(len(CHANNELS))] + [f"large{i}" for i in range(large)]


@functools.cache
def get(op, name):
    """Returns a named case. It is shared, so leave its arrays as they are."""
    return make(op, int(name[5:]), large=name.startswith("large"))


def make(op, seed, large=False):
    """Draws a case for any seed. A large one spans several tiles and has crowded boxes."""
    draw = _Draw(op, seed, large)
    arrays, options = _MAKERS[op](draw)
    return Case(op, arrays, options, seed)


def values(rng, shape, scale=1.0):
    """Normal float32 values cut to 8 significant bits, none too small for float16."""
    drawn = np.round(rng.standard_normal(shape, np.float32) * np.float32(scale * 4096)) / 4096
    return (drawn.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)


class _Draw:
    """The choices that every op's generator makes."""

    def __init__(self, op, seed, large):
        self.rng = np.random.default_rng([zlib.crc32(op.encode()), seed, large])
        self.seed, self.large = seed, large
        self.channels = self.cycle(LARGE_CHANNELS if large else CHANNELS)
        self.batch = self.cycle((2, 1)) if large else self.cycle((2, 3, 1))
        small = tuple(int(n) for n in self.rng.choice(np.arange(6, 16), 2, replace=False))
        self.map_size = LARGE_MAP if large else small
        self.output_size = self.cycle((7, (5, 6)) if large else _OUTPUT_SIZES)

    def cycle(self, choices, every=1):
        """The first seeds take the choices in turn, to see them all; later ones mix freely."""
        if self.seed >= len(CHANNELS):
            return choices[self.rng.integers(len(choices))]
        return choices[self.seed // every % len(choices)]

    def features(self, channels=None, map_size=None):
        shape = self.batch, *(map_size or self.map_size), channels or self.channels
        return values(self.rng, shape)

    def position_sensitive_features(self, group_size):
        """Returns features and their pooled depth, capped so that the map stays a few MB."""
        groups = np.prod(pair(group_size))
        depth = min(self.channels, (600 if self.large else 2400) // groups)
        return self.features(depth * groups), depth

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
    return {"features": draw.features(), "boxes": boxes}, options | {"mode": mode}


def _ps_roi_align(draw):
    options = _align_options(draw)
    features, _ = draw.position_sensitive_features(draw.output_size)
    boxes = draw.boxes(
        options["spatial_scale"], lambda _, box: _safe_align(box, draw.map_size, **options)
    )
    return {"features": features, "boxes": boxes}, options


def _multilevel_roi_align(draw):
    options = _align_options(draw) | {"aligned": draw.cycle((True, False, True))}
    del options["spatial_scale"]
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
        found = {geometry.pyramid_level(box * f, scales, **rule) for f in (0.999, 1.001)}
        return len(found) == 1 and all(
            _safe_align(box, size, spatial_scale=scale, **options)
            for size, scale in zip(sizes, scales, strict=True)
        )

    arrays = {
        "features": [draw.features(map_size=size) for size in sizes],
        "boxes": draw.boxes(scales[0], is_safe),
    }
    if given_levels:
        arrays["levels"] = draw.rng.integers(count, size=len(arrays["boxes"]), dtype=np.int32)
    return arrays, options | {"spatial_scales": scales} | ({} if given_levels else rule)


def _roi_align_rotated(draw):
    options = _align_options(draw) | {
        "aligned": draw.cycle((True, True, False)),
        "clockwise": draw.cycle((False, True)),
        "angle_unit": draw.cycle(("radians", "degrees"), every=2),
    }
    scale, turn = options["spatial_scale"], 360 if options["angle_unit"] == "degrees" else 2 * np.pi

    def rotate(box):
        return [*(box[:2] + box[2:]) / 2, *(box[2:] - box[:2]), draw.rng.uniform(-turn, turn)]

    def is_safe(_, box):
        y, x = geometry.rotated_points(box, **options)
        return _safe_samples(y, x, box[3:1:-1] * scale, draw.output_size, draw.map_size)

    return {"features": draw.features(), "boxes": draw.boxes(scale, is_safe, rotate)}, options


def _whole_pixel_boxes(draw, options, rule):
    return draw.boxes(
        options["spatial_scale"],
        lambda _, box: _safe_edges(box, draw.map_size, rule=rule, **options),
    )


def _roi_pool(draw):
    options = {"output_size": draw.output_size, "spatial_scale": draw.cycle(_SCALES)}
    return {"features": draw.features(), "boxes": _whole_pixel_boxes(draw, options, "max")}, options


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


def _sampling_grid(draw, channels, offset_groups):
    """Draws what the two convolution ops share."""
    options = {
        "kernel_size": draw.cycle(((3, 2), 3, 3, 1, (1, 3), 3, (2, 5))),
        "strides": draw.cycle((1, 1, 2, (1, 2), (3, 1))),
        "padding": draw.cycle(("SAME", 1, "VALID", ((0, 2), (1, 0)), "SAME", (2, 1))),
        "dilations": draw.cycle((1, 1, (2, 1), 1, 2, 1, 1)),
    }
    rows, columns = geometry.conv_geometry(draw.map_size, **options)
    shape = draw.batch, len(rows), len(columns), offset_groups * rows.shape[1] * columns.shape[1]
    # Sixteenths add exactly, so samples on a pixel centre or a border are safe, and are common.
    offsets = draw.rng.integers(-40, 41, (*shape[:3], 2 * shape[3])) / np.float32(16)
    far = draw.rng.random(offsets.shape) < 0.05
    offsets[far] = draw.rng.integers(-2 * max(draw.map_size), 2 * max(draw.map_size), far.sum()) / 2
    arrays = {"features": draw.features(channels), "offsets": offsets.astype(np.float32)}
    if draw.cycle((True, False, True, True, False)):
        arrays["mask"] = values(draw.rng, shape)
    return arrays, options | {"border": draw.cycle(("zeros", "zeros", "mxnet_v1", "zeros"))}


def _divisor(draw, number, choices):
    fitting = [n for n in choices if number % n == 0]
    return int(draw.rng.choice(fitting)) if fitting else 1


def _deform_im2col(draw):
    channels = draw.channels // 3 if draw.large else draw.channels  # the output is taps times more
    offset_groups = _divisor(draw, channels, draw.cycle(((2, 3, 4, 5), (1,), (2, 7, 8))))
    return _sampling_grid(draw, channels, offset_groups)


def _deform_conv2d(draw):
    # Channels, groups, offset groups, outputs. Groups and offset groups cut across each other.
    small = (
        (6, 2, 3, 4), (17, 1, 1, 5), (8, 8, 2, 8), (1, 1, 1, 1), (65, 5, 1, 35), (7, 7, 7, 21),
        (16, 1, 4, 16), (9, 3, 1, 51), (64, 32, 2, 64), (15, 3, 5, 9), (33, 33, 1, 33),
        (63, 1, 3, 65), (130, 2, 1, 14), (257, 1, 1, 33), (4, 1, 2, 270), (300, 4, 6, 100),
    )  # fmt: skip
    large = (100, 1, 2, 70), (300, 3, 1, 48), (100, 100, 4, 100)
    channels, groups, offset_groups, outputs = draw.cycle(large if draw.large else small)
    arrays, options = _sampling_grid(draw, channels, offset_groups)
    shape = *pair(options.pop("kernel_size")), channels // groups, outputs
    return arrays | {"filters": values(draw.rng, shape, np.prod(shape[:3]) ** -0.5)}, options


_MAKERS = {
    "roi_align": _roi_align,
    "multilevel_roi_align": _multilevel_roi_align,
    "roi_align_rotated": _roi_align_rotated,
    "roi_pool": _roi_pool,
    "ps_roi_pool": _ps_roi_pool,
    "ps_roi_align": _ps_roi_align,
    "deform_ps_roi_pool": _deform_ps_roi_pool,
    "deform_conv2d": _deform_conv2d,
    "deform_im2col": _deform_im2col,
}
