"""The box ops. Each takes the inputs and attributes of its native op."""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tf_roiops._boxes.forms import bins
from tf_roiops._boxes.forms.boxes import Boxes, for_either_rank
from tf_roiops._core.stock import Size
from tf_roiops._tensorflow.sizes import divide, reshape_keeping_zeros, sizes, with_shape
from tf_roiops._tensorflow.twins.selection import spoiler
from tf_roiops._tensorflow.twins.table import Corners, Table, View, table_of

Ints = Sequence[int]


class _Grid:
    """The positions of the output: its bins in row-major order, each with its classes."""

    def __init__(
        self, boxes: Boxes, output_size: Ints, cells: Ints = (1, 1), classes: Size = 1
    ) -> None:
        self.boxes, self.output_size, self.classes = boxes, output_size, classes
        self.table = table_of(boxes.maps, math.prod(cells), classes)
        self._position = tf.range(math.prod(output_size) * classes)
        self._bin = divide(self._position // classes, output_size[1])
        view = boxes.view(self.table)
        self.view = view._replace(first_row=view.first_row + self.slot(cells))

    def slot(self, grid: Sequence[Size]) -> tf.Tensor:
        """Returns each position's place among the cells of a coarser or finer grid, and classes."""
        row, column = (self._bin[axis] * grid[axis] // self.output_size[axis] for axis in (0, 1))
        return (row * grid[1] + column) * self.classes + self._position % self.classes

    def bins(self, axis: int, extent: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each position's bin number, and each box's bin size."""
        size = bins.bin_size(extent, self.output_size[axis], self.boxes.good)
        # The numbers may all be 0. LiteRT's converter folds a product with a constant 0 to a
        # constant, even if its shape is unknown, and that then has no rows.
        return tf.cast(self.boxes.zeros + self._bin[axis], extent.dtype), size

    def axes(self) -> list[tuple[int, tf.Tensor, tf.Tensor, tf.Tensor]]:
        """Returns y then x: the axis, the boxes' two coordinates along it, and the map's size."""
        x1, y1, x2, y2 = self.boxes.coordinates[:4]
        return [(0, y1, y2, self.boxes.height), (1, x1, x2, self.boxes.width)]

    def finish(self, pooled: tf.Tensor, divisor: tf.Tensor | None) -> tf.Tensor:
        least = None if divisor is None else tf.maximum(divisor, 1)
        channels = self.table.depth * self.classes
        if least is None:
            return self.boxes.finish(pooled, self.output_size, channels)
        means = self.table.divided(pooled, tf.expand_dims(least, -1), self.boxes.flaw)
        return self.boxes.shaped(means, self.output_size, channels)


@for_either_rank
def roi_align(
    features: tf.Tensor,
    spatial_scale: float,
    output_size: Ints,
    sampling_ratio: Ints,
    aligned: bool,
    mode: str,
    **layout: Any,
) -> tf.Tensor:
    grid = _Grid(Boxes([features], [spatial_scale], **layout), output_size)
    return _align(grid, sampling_ratio, aligned, maximum=mode == "max")


@for_either_rank
def ps_roi_align(
    features: tf.Tensor,
    spatial_scale: float,
    output_size: Ints,
    sampling_ratio: Ints,
    **layout: Any,
) -> tf.Tensor:
    grid = _Grid(Boxes([features], [spatial_scale], **layout), output_size, cells=output_size)
    return _align(grid, sampling_ratio, aligned=True)


@for_either_rank
def multilevel_roi_align(
    features: Sequence[tf.Tensor],
    spatial_scales: Sequence[float],
    output_size: Ints,
    sampling_ratio: Ints,
    aligned: bool,
    **rule_and_layout: Any,
) -> tf.Tensor:
    boxes = pyramid_boxes(features, spatial_scales, **rule_and_layout)
    return _align(_Grid(boxes, output_size), sampling_ratio, aligned)


def pyramid_boxes(
    features: Sequence[tf.Tensor],
    spatial_scales: Sequence[float],
    levels: Sequence[tf.Tensor],
    canonical_size: float,
    canonical_level: int,
    **layout: Any,
) -> Boxes:
    def choose_levels(boxes: Boxes, rows: tf.Tensor) -> tf.Tensor:
        if levels:
            return boxes.integers("levels", levels[0], len(features))
        width, height = rows[:, 2:3], rows[:, 3:4]
        if rows.shape[1] == 4:
            width, height = width - rows[:, :1], height - rows[:, 1:2]
        area = width * height
        level = tf.zeros_like(area, tf.int32)
        # Compares areas with each level's threshold, rather than take a logarithm, which runtimes
        # round in different ways.
        for scale in spatial_scales[1:]:
            side = canonical_size * 2 ** (-canonical_level - 1e-6) / scale
            # Scales by a power of two, which is exact, so that the threshold is near 1. Conversion
            # to float16 would cap a larger constant at 65504.
            unit = 2.0 ** -math.frexp(side)[1]
            reached = (width * unit) * (height * unit) >= (side * unit) ** 2
            level += tf.cast((area > 0) & reached, tf.int32)
        return level

    return Boxes(features, spatial_scales, **layout, choose_levels=choose_levels)


def _align(grid: _Grid, ratios: Ints, aligned: bool, maximum: bool = False) -> tf.Tensor:
    boxes, shift, axes = grid.boxes, 0.5 * aligned, []
    for axis, first, second, side in grid.axes():
        start = first * boxes.scale - shift
        extent = (second * boxes.scale - shift) - start
        index, size = grid.bins(axis, extent if aligned else tf.maximum(extent, 1))
        origin = start + index * size
        axes.append(bins.sampled_axis(origin, size, ratios[axis], boxes.good, -1, side))

    def read(view: View, y: tf.Tensor, x: tf.Tensor, live: tf.Tensor) -> Corners:
        return _read_near_map(grid.table, view, y, x, live, 1, maximum)

    y, x = axes
    pooled = bins.reduce_samples(read, grid.view, y, x, grid.table, phase=0.5, maximum=maximum)
    return grid.finish(pooled, None if maximum else y.comb.count * x.comb.count)


@for_either_rank
def roi_align_rotated(
    features: tf.Tensor,
    spatial_scale: float,
    output_size: Ints,
    sampling_ratio: Ints,
    aligned: bool,
    clockwise: bool,
    angle_unit: str,
    **layout: Any,
) -> tf.Tensor:
    boxes = Boxes([features], [spatial_scale], **layout, columns=5)
    return _align_rotated(boxes, output_size, sampling_ratio, aligned, clockwise, angle_unit)


@for_either_rank
def multilevel_roi_align_rotated(
    features: Sequence[tf.Tensor],
    spatial_scales: Sequence[float],
    output_size: Ints,
    sampling_ratio: Ints,
    aligned: bool,
    clockwise: bool,
    angle_unit: str,
    **rule_and_layout: Any,
) -> tf.Tensor:
    boxes = pyramid_boxes(features, spatial_scales, **rule_and_layout, columns=5)
    return _align_rotated(boxes, output_size, sampling_ratio, aligned, clockwise, angle_unit)


def _align_rotated(
    boxes: Boxes,
    output_size: Ints,
    sampling_ratio: Ints,
    aligned: bool,
    clockwise: bool,
    angle_unit: str,
) -> tf.Tensor:
    grid, angle = _Grid(boxes, output_size), boxes.coordinates[4]
    if angle_unit == "degrees":
        # Whole turns come off exactly in degrees, and would cost precision in radians.
        angle = (angle - 360 * tf.stop_gradient(tf.floor(angle / 360 + 0.5))) * (math.pi / 180)
    cos, sin = tf.cos(angle), tf.sin(-angle if clockwise else angle)
    centre = [first * boxes.scale - 0.5 * aligned for _, first, _, _ in grid.axes()]
    # The map lies within `radius` of its middle, which is here along the box's own axes.
    dy, dx = boxes.height / 2 - centre[0], boxes.width / 2 - centre[1]
    middle, radius = (
        (dy * cos + dx * sin, dx * cos - dy * sin),
        (boxes.height + boxes.width) / 2 + 2,
    )
    axes = []
    for axis, _, second, _ in grid.axes():
        extent = second * boxes.scale if aligned else tf.maximum(second * boxes.scale, 1)
        index, size = grid.bins(axis, extent)
        origin, near = (
            index * size - extent / 2,
            [tf.stop_gradient(middle[axis] + way * radius) for way in (-1, 1)],
        )
        axes.append(bins.sampled_axis(origin, size, sampling_ratio[axis], boxes.good, *near))

    def read(per_box: Any, v: tf.Tensor, u: tf.Tensor, live: tf.Tensor) -> Corners:
        view, centre, cos, sin = per_box
        y, x = centre[0] + v * cos - u * sin, centre[1] + v * sin + u * cos
        return _read_near_map(grid.table, view, y, x, live, 1)

    y, x = axes
    pooled = bins.reduce_samples(
        read, (grid.view, centre, cos, sin), y, x, grid.table, phase=0.5, maximum=False
    )
    return grid.finish(pooled, y.comb.count * x.comb.count)


@for_either_rank
def roi_pool(
    features: tf.Tensor, spatial_scale: float, output_size: Ints, **layout: Any
) -> tf.Tensor:
    grid = _Grid(Boxes([features], [spatial_scale], **layout), output_size)
    return _pool_pixels(grid, "maximum")


@for_either_rank
def ps_roi_pool(
    features: tf.Tensor,
    spatial_scale: float,
    output_size: Ints,
    group_size: Ints,
    convention: str,
    **layout: Any,
) -> tf.Tensor:
    grid = _Grid(Boxes([features], [spatial_scale], **layout), output_size, group_size)
    return _pool_pixels(grid, convention)


def _pool_pixels(grid: _Grid, rule: str) -> tf.Tensor:
    scale, maximum, axes = grid.boxes.scale, rule == "maximum", []
    for axis, first, second, side in grid.axes():
        if rule == "mxnet":
            start = _round(first) * scale
            index, size = grid.bins(axis, tf.maximum((_round(second) + 1) * scale - start, 0.1))
            begin, end = tf.floor(index * size + start), tf.math.ceil((index + 1) * size + start)
        else:
            start = _round(first * scale)
            extent = _round(second * scale) - start + int(maximum)
            index, size = grid.bins(axis, tf.maximum(extent, 1))
            begin, end = start + tf.floor(index * size), start + tf.math.ceil((index + 1) * size)
        limit = side - 1 if rule == "torchvision" else side
        axes.append(bins.pixel_axis(begin, end, limit, grid.boxes.good))
    y, x = axes
    pooled = bins.reduce_samples(
        grid.table.pixels, grid.view, y, x, grid.table, phase=0, maximum=maximum
    )
    return grid.finish(pooled, None if maximum else y.comb.count * x.comb.count)


@for_either_rank
def deform_ps_roi_pool(
    features: tf.Tensor,
    offsets: Sequence[tf.Tensor],
    spatial_scale: float,
    output_size: Ints,
    group_size: Ints,
    sampling_ratio: Ints,
    offset_scale: float,
    **layout: Any,
) -> tf.Tensor:
    boxes = Boxes([features], [spatial_scale], **layout)
    *parts, pair_values = sizes(offsets[0], len(boxes.leading) + 3)[-3:] if offsets else (1, 1, 2)
    grid = _Grid(boxes, output_size, group_size, classes=pair_values // 2)
    moves = [tf.zeros_like(boxes.scale)] * 2
    if offsets:
        given = with_shape("offsets", offsets[0], [*boxes.leading, *parts, 2 * grid.classes])
        flat = boxes.of_good(
            reshape_keeping_zeros(given, [boxes.count, math.prod(parts) * pair_values])
        )
        moves = [tf.gather(flat, 2 * grid.slot(parts) + place, axis=1) for place in (1, 0)]
    axes, counts = [], []
    for axis, first, second, side in grid.axes():
        start = _round(first) * boxes.scale - 0.5
        extent = tf.maximum((_round(second) + 1) * boxes.scale - 0.5 - start, 0.1)
        index, size = grid.bins(axis, extent)
        origin = start + index * size + moves[axis] * offset_scale * extent
        axes.append(bins.sampled_axis(origin, size, sampling_ratio[axis], boxes.good, None, None))
        samples = tf.reshape(tf.range(sampling_ratio[axis], dtype=boxes.dtype), [-1, 1, 1])
        comb = axes[axis].comb
        inside = _is_near(comb.position(comb.first + samples, 0), side, 0.5)
        counts.append(tf.reduce_sum(tf.cast(inside, boxes.dtype), 0))

    def read(view: View, y: tf.Tensor, x: tf.Tensor, live: tf.Tensor) -> Corners:
        return _read_near_map(grid.table, view, y, x, live, 0.5)

    y, x = axes
    pooled = bins.reduce_samples(read, grid.view, y, x, grid.table, phase=0, maximum=False)
    if offsets:
        pooled *= tf.expand_dims(spoiler(*moves), -1)
    return grid.finish(pooled, counts[0] * counts[1])


def _is_near(position: tf.Tensor, side: tf.Tensor, margin: float) -> tf.Tensor:
    return (position >= -margin) & (position <= side + (margin - 1))


def _read_near_map(
    table: Table,
    view: View,
    y: tf.Tensor,
    x: tf.Tensor,
    live: tf.Tensor,
    margin: float,
    keep_infinity: bool = False,
) -> Corners:
    """A sample up to `margin` past the outermost pixels takes their value, and any other is 0."""
    live &= _is_near(y, view.height, margin) & _is_near(x, view.width, margin)
    return table.locate(view, y, x, live, clamp=True, keep_infinity=keep_infinity)


def _round(values: tf.Tensor) -> tf.Tensor:
    """Takes halves away from zero, where tf.round takes them to even."""
    low = tf.floor(values)
    up = (values - low > 0.5) | (tf.equal(values - low, 0.5) & (values > 0))
    return low + tf.cast(up, values.dtype)
