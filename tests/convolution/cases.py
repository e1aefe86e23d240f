"""Seeded, valid inputs for the two convolution ops."""

import numpy as np

from tests.convolution import reference
from tests.support.family import Case, defaults_of, raw_window, values
from tests.support.reference import pair


def _sampling_grid(draw, channels, offset_groups):
    """Draws what the two convolution ops share."""
    options = {
        "kernel_size": draw.cycle(((3, 2), 3, 3, 1, (1, 3), 3, (2, 5))),
        "strides": draw.cycle((1, 1, 2, (1, 2), (3, 1))),
        "padding": draw.cycle(("SAME", 1, "VALID", ((0, 2), (1, 0)), "SAME", (2, 1))),
        "dilations": draw.cycle((1, 1, (2, 1), 1, 2, 1, 1)),
    }
    rows, columns = reference.conv_geometry(draw.map_size, **options)
    shape = draw.batch, len(rows), len(columns), offset_groups * rows.shape[1] * columns.shape[1]
    # Sixteenths add exactly, so samples on a pixel centre or a border are safe, and are common.
    offsets = draw.rng.integers(-40, 41, (*shape[:3], 2 * shape[3])) / np.float32(16)
    far = draw.rng.random(offsets.shape) < 0.05
    offsets[far] = draw.rng.integers(-2 * max(draw.map_size), 2 * max(draw.map_size), far.sum()) / 2
    arrays = {"features": draw.map(channels), "offsets": offsets.astype(np.float32)}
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


class ConvCase(Case):
    reference = reference
    makers = {"deform_conv2d": _deform_conv2d, "deform_im2col": _deform_im2col}
    large_counts = {"deform_conv2d": 3}
    map_name = "features"
    values = ("features", "filters")
    linear = ("features", "mask", "filters")
    positions = ("offsets",)
    per_row = with_channels = ("features", "offsets", "mask")
    nouns = ("kernel",)

    def rounds_terms(self, dtype, on_gpu):
        # Tensor cores take the columns in the features' type, as bfloat16 dot products do.
        if self.op != "deform_conv2d":
            return False
        return on_gpu or (dtype == "bfloat16" and self.arrays["filters"].shape[2] >= 16)

    @property
    def elements_worth_threads(self):
        return 100_000 if self.op == "deform_conv2d" else 600_000

    @property
    def raw_op(self):
        return {"deform_conv2d": "RoiopsDeformConv2D", "deform_im2col": "RoiopsDeformIm2col"}[
            self.op
        ]

    def raw_attributes(self):
        return raw_window(defaults_of(reference.deform_im2col) | self.options)

    def channels_first_order(self, depth):
        if self.op == "deform_conv2d":
            return None
        # Channels-first columns have the channel, not the tap, varying slowest.
        return np.arange(depth).reshape(-1, np.prod(pair(self.options["kernel_size"]))).T.ravel()

    def off_pixel_centres(self):
        return self.replace(offsets=self.arrays["offsets"] + np.float32(1 / 32))


FAMILY = ConvCase
CONV_OPS = tuple(ConvCase.makers)
