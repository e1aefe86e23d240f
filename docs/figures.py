"""Draws the figures of conventions.md into docs/images/. Needs matplotlib: the `docs` extra.

Bins and samples are placed by the formulas of that page. The shading comes from the ops themselves:
it is the gradient of one bin, which is the weight that the bin gives each pixel.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

import tf_roiops

HEIGHT, WIDTH = 8, 10
# Unequal sides and fractions, so that the rules give visibly different bins.
BOX = X1, Y1, X2, Y2 = 1.3, 1.2, 7.6, 6.3
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
BINS = [np.array([column, row]) for row, column in itertools.product(range(2), repeat=2)]
BIN_COLOURS = ("#c2185b", "#00796b", "#6a1b9a", "#e65100")
# Channel numbers matter to the position-sensitive ops: 2 x 2 bins need four.
MAP = tf.constant(np.random.default_rng(3).uniform(size=(1, HEIGHT, WIDTH, 4)), tf.float32)

Points = NDArray[Any]


class Panel:
    """A map in box coordinates, where pixel i spans [i, i + 1)."""

    def __init__(self, axes: Any, title: str, first_bin: Callable[[tf.Tensor], tf.Tensor]) -> None:
        self.axes = axes
        with tf.GradientTape() as tape:
            tape.watch(MAP)
            value = first_bin(MAP)
        weights = tape.gradient(value, MAP).numpy()[0].sum(-1)
        axes.imshow(
            weights, "Blues", vmin=0, vmax=1.8 * weights.max(), extent=(0, WIDTH, HEIGHT, 0)
        )
        axes.set(title=title, xticks=range(WIDTH + 1), yticks=range(HEIGHT + 1))
        axes.set(xlim=(0, WIDTH), ylim=(HEIGHT, 0), axisbelow=False)
        axes.grid(color="#cccccc", linewidth=0.5)
        axes.title.set_fontsize(10)
        axes.tick_params(labelsize=8, length=0)

    def outline(self, corners: Points, colour: str = "black", style: str = "--") -> None:
        self.axes.fill(*corners.T, fill=False, color=colour, linestyle=style, lw=1.4, zorder=3)

    def box(self) -> None:
        self.outline(CORNERS * [X2 - X1, Y2 - Y1] + [X1, Y1])

    def dots(self, points: Points, colour: str) -> None:
        self.axes.scatter(*points.T, s=16, color=colour, zorder=4)

    def arrow(self, start: Points, end: Points) -> None:
        style = {"arrowstyle": "->", "color": "#333333", "shrinkA": 0, "shrinkB": 2}
        self.axes.annotate("", end, start, arrowprops=style)

    def sampled_bins(
        self, place: Callable[[Points], Points], samples: tuple[int, int], inset: float = 0.5
    ) -> None:
        """`place` maps the unit square onto the box. `samples` is (x, y) per bin."""
        for cell, colour in zip(BINS, BIN_COLOURS, strict=True):
            self.outline(place((cell + CORNERS) / 2), colour, "-")
            self.dots(place((cell + _grid(*samples, inset)) / 2), colour)

    def pixel_bins(self, start: ArrayLike, size: ArrayLike) -> None:
        """Rounds each bin outwards to whole pixels."""
        for index, (cell, colour) in enumerate(zip(BINS, BIN_COLOURS, strict=True)):
            inset = 0.05 + 0.05 * index  # Keeps shared edges apart.
            low = np.floor(cell / 2 * size + start) + inset
            high = np.ceil((cell + 1) / 2 * size + start) - inset
            self.outline(low + CORNERS * (high - low), colour, "-")
        self.box()


def _grid(columns: int, rows: int, inset: float) -> Points:
    cells = np.array(list(itertools.product(range(columns), range(rows))))
    return np.asarray((cells + inset) / [columns, rows])


def _first_bin(op: Any, *arguments: Any, **options: Any) -> Callable[[tf.Tensor], tf.Tensor]:
    return lambda features: op(features, *arguments, 2, **options)[0, 0, 0, 0]


def _upright(shift: float = 0) -> Callable[[Points], Points]:
    return lambda unit: unit * [X2 - X1, Y2 - Y1] + [X1 + shift, Y1 + shift]


def roi_align(axes: Iterator[Any]) -> None:
    adaptive = math.ceil((X2 - X1) / 2), math.ceil((Y2 - Y1) / 2)
    for title, ratio, aligned in [
        ("sampling_ratio=2", 2, True),
        ("sampling_ratio=0 (adaptive)", 0, True),
        ("sampling_ratio=2, aligned=False", 2, False),
    ]:
        first = _first_bin(tf_roiops.roi_align, [BOX], sampling_ratio=ratio, aligned=aligned)
        panel = Panel(next(axes), title, first)
        panel.sampled_bins(_upright(0 if aligned else 0.5), (ratio, ratio) if ratio else adaptive)
        if not aligned:
            panel.box()


def roi_align_rotated(axes: Iterator[Any]) -> None:
    centre, size, degrees = np.array([5, 4]), np.array([6.5, 4]), 25
    for clockwise in (False, True):
        options = {"sampling_ratio": 2, "clockwise": clockwise, "angle_unit": "degrees"}
        first = _first_bin(tf_roiops.roi_align_rotated, [[*centre, *size, degrees]], **options)
        angle = math.radians(-degrees if clockwise else degrees)
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])

        def place(unit: Points, turn: Points = turn) -> Points:
            return np.asarray(((unit - 0.5) * size) @ turn + centre)

        Panel(next(axes), f"{degrees} degrees, {clockwise=}", first).sampled_bins(place, (2, 2))


def whole_pixels(axes: Iterator[Any]) -> None:
    start, end = np.round([X1, Y1]), np.round([X2, Y2])
    first = _first_bin(tf_roiops.roi_pool, [BOX])
    Panel(next(axes), "roi_pool", first).pixel_bins(start, end - start + 1)
    for convention, extra in [("mxnet", 1), ("torchvision", 0)]:
        first = _first_bin(tf_roiops.ps_roi_pool, [BOX], convention=convention)
        panel = Panel(next(axes), f'ps_roi_pool, "{convention}"', first)
        panel.pixel_bins(start, end - start + extra)


def position_sensitive(axes: Iterator[Any]) -> None:
    for channel, cell in enumerate(BINS):

        def only_channel(features: tf.Tensor, channel: int = channel) -> tf.Tensor:
            kept = features * tf.one_hot(channel, 4)
            return tf.reduce_sum(tf_roiops.ps_roi_align(kept, [BOX], 2, sampling_ratio=2))

        panel = Panel(next(axes), f"ps_roi_align, input channel {channel}", only_channel)
        panel.box()
        panel.outline(_upright()((cell + CORNERS) / 2), BIN_COLOURS[channel], "-")
        panel.dots(_upright()((cell + _grid(2, 2, 0.5)) / 2), BIN_COLOURS[channel])


def deform_ps_roi_pool(axes: Iterator[Any]) -> None:
    start, size = np.round([X1, Y1]), np.round([X2, Y2]) + 1 - np.round([X1, Y1])
    moves = np.array([[-0.6, 1.5], [1, -1], [0.4, 1.4], [0.9, 0.3]])
    for title, offsets in [("no offsets", 0 * moves), ("first bin: (x, y) = (-0.6, 1.5)", moves)]:
        first = _first_bin(
            tf_roiops.deform_ps_roi_pool, [BOX], offsets.reshape(1, 2, 2, 2), sampling_ratio=3
        )
        panel = Panel(next(axes), title, first)
        panel.box()
        for cell, offset, colour in zip(BINS, offsets, BIN_COLOURS, strict=True):
            corner = start + (cell / 2 + 0.1 * offset) * size
            panel.outline(corner + CORNERS * size / 2, colour, "-")
            panel.dots(corner + _grid(3, 3, 0) * size / 2, colour)
            if offset.any():
                panel.arrow(start + cell / 2 * size, corner)


def deform_conv2d(axes: Iterator[Any]) -> None:
    row, column = 4, 5
    taps = np.array(list(itertools.product((-1, 0, 1), repeat=2)))
    moves = taps * [1.1, 1.6] + np.random.default_rng(1).uniform(-0.6, 0.6, (9, 2))
    moves[0] = -0.5, -2.5
    for title, offsets in [
        ("zero offsets", 0 * moves),
        ("first tap: (y, x) = (-0.5, -2.5)", moves),
    ]:

        def one_output(features: tf.Tensor, offsets: Points = offsets) -> tf.Tensor:
            everywhere = np.tile(offsets.ravel(), (1, HEIGHT, WIDTH, 1))
            output = tf_roiops.deform_conv2d(features, everywhere, tf.ones([3, 3, 4, 1]))
            return output[0, row, column, 0]

        panel = Panel(next(axes), title, one_output)
        panel.outline(3 * CORNERS + [column - 1, row - 1])
        centres = taps[:, ::-1] + [column + 0.5, row + 0.5]
        panel.dots(centres + offsets[:, ::-1], BIN_COLOURS[0])
        for centre, offset in zip(centres, offsets[:, ::-1], strict=True):
            if offset.any():
                panel.arrow(centre, centre + offset)


def multilevel_roi_align(axes: Iterator[Any]) -> None:
    scales = [1 / 16, 1 / 32, 1 / 64]
    for level, box in enumerate([(16, 8, 144, 120), (16, 8, 304, 232), (16, 8, 592, 456)]):
        side = math.sqrt((box[2] - box[0]) * (box[3] - box[1]))

        def first(features: tf.Tensor, level: int = level, box: Any = box) -> tf.Tensor:
            maps = [features * float(other == level) for other in range(len(scales))]
            options: dict[str, Any] = {"spatial_scales": scales, "sampling_ratio": 2}
            pooled = tf_roiops.multilevel_roi_align(maps, [box], 2, **options, canonical_size=112)
            return pooled[0, 0, 0, 0]

        start, end = np.reshape(box, (2, 2)) * scales[level]

        def place(unit: Points, start: Points = start, end: Points = end) -> Points:
            return np.asarray(start + unit * (end - start))

        title = f"size {side:.0f}: level {4 + level}, scale 1/{1 / scales[level]:.0f}"
        Panel(next(axes), title, first).sampled_bins(place, (2, 2))


# Each figure, with its number of panels.
FIGURES = {
    roi_align: 3,
    multilevel_roi_align: 3,
    roi_align_rotated: 2,
    whole_pixels: 3,
    position_sensitive: 4,
    deform_ps_roi_pool: 2,
    deform_conv2d: 2,
}


def main() -> None:
    for draw, panels in FIGURES.items():
        figure = Figure(figsize=(3.3 * panels, 2.95), layout="constrained")
        draw(iter(figure.subplots(1, panels)))
        path = Path(__file__).parent / "images" / f"{draw.__name__}.png"
        figure.savefig(path, dpi=90)
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
