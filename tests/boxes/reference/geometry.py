"""Where each op puts the bins and samples of one box. Boxes come without their image index."""

import math

import numpy as np

from tests.support.reference import pair


def round_half_away(value):
    whole = np.trunc(value)
    return whole + np.sign(value) * (abs(value - whole) >= 0.5)


def _align_axis(start, size, bins, ratio):
    step = size / bins
    count = ratio if ratio > 0 else max(math.ceil(step), 0)
    return start + np.arange(bins)[:, None] * step + (np.arange(count) + 0.5) * step / max(count, 1)


def _align_grid(top, left, height, width, output_size, sampling_ratio):
    (oh, ow), (ratio_y, ratio_x) = pair(output_size), pair(sampling_ratio)
    y, x = _align_axis(top, height, oh, ratio_y), _align_axis(left, width, ow, ratio_x)
    y, x = np.broadcast_arrays(y[:, None, :, None], x[None, :, None, :])
    return y.reshape(oh, ow, -1), x.reshape(oh, ow, -1)


def align_points(box, output_size, spatial_scale, sampling_ratio, aligned):
    """Returns y and x as `[oh, ow, samples]`, a bin's samples in row-major order."""
    left, top, right, bottom = np.asarray(box, np.float64) * spatial_scale - 0.5 * aligned
    height, width = bottom - top, right - left
    if not aligned:
        height, width = max(height, 1), max(width, 1)
    return _align_grid(top, left, height, width, output_size, sampling_ratio)


def rotated_points(box, output_size, spatial_scale, sampling_ratio, aligned, clockwise, angle_unit):
    """Like `align_points`, for a box `(cx, cy, w, h, angle)`."""
    cx, cy, width, height = np.asarray(box[:4], np.float64) * spatial_scale
    if not aligned:
        height, width = max(height, 1), max(width, 1)
    v, u = _align_grid(-height / 2, -width / 2, height, width, output_size, sampling_ratio)
    t = {"radians": float, "degrees": math.radians}[angle_unit](box[4]) * (-1 if clockwise else 1)
    y = cy - 0.5 * aligned + v * math.cos(t) - u * math.sin(t)
    x = cx - 0.5 * aligned + v * math.sin(t) + u * math.cos(t)
    return y, x


def pyramid_level(box, spatial_scales, canonical_size, canonical_level):
    x1, y1, x2, y2 = map(float, box)
    area = (x2 - x1) * (y2 - y1)
    if area <= 0:
        return 0
    level = math.floor(canonical_level + math.log2(math.sqrt(area) / canonical_size) + 1e-6)
    finest = round(-math.log2(spatial_scales[0]))
    return min(max(level - finest, 0), len(spatial_scales) - 1)


def pixel_ranges(low, high, bins, spatial_scale, map_size, rule, dtype):
    """Returns the `[start, stop)` of each bin along one axis, as `[bins, 2]`.

    `rule` is "max" for `roi_pool`, else a convention of `ps_roi_pool`. Every step is rounded to
    `dtype`, because an edge that should be whole can land on either side of that integer.
    """
    low, high, scale, one = dtype(low), dtype(high), dtype(spatial_scale), dtype(1)
    i = np.arange(bins + 1, dtype=dtype)
    if rule == "mxnet":
        start = dtype(round_half_away(low)) * scale
        size = max((dtype(round_half_away(high)) + one) * scale - start, dtype(0.1))
        edges, shift = i * (size / dtype(bins)) + start, 0
    else:
        shift = int(round_half_away(low * scale))
        size = max(int(round_half_away(high * scale)) - shift + (rule == "max"), 1)
        edges = i * (dtype(size) / dtype(bins))
    ranges = shift + np.stack([np.floor(edges[:-1]), np.ceil(edges[1:])], -1).astype(int)
    return np.clip(ranges, 0, map_size - (rule == "torchvision"))


def part_indices(output_size, part_size):
    """Indexes an array `[ph, pw, ...]` into `[oh, ow, ...]`."""
    (oh, ow), (ph, pw) = pair(output_size), part_size
    i, j = np.ogrid[:oh, :ow]
    return i * ph // oh, j * pw // ow


def deformed_points(box, offsets, output_size, spatial_scale, sampling_ratio, offset_scale):
    """Returns y and x as `[oh, ow, samples]`, and how far a unit offset moves each.

    `offsets` is `[ph, pw, 2]`: the (x, y) pairs of one class.
    """
    (oh, ow), (ny, nx) = pair(output_size), pair(sampling_ratio)
    x1, y1, x2, y2 = round_half_away(np.asarray(box, np.float64))
    top, left = y1 * spatial_scale - 0.5, x1 * spatial_scale - 0.5
    height = max((y2 + 1) * spatial_scale - 0.5 - top, 0.1)
    width = max((x2 + 1) * spatial_scale - 0.5 - left, 0.1)
    moves = np.asarray(offsets, np.float64)[part_indices(output_size, offsets.shape[:2])]
    dx, dy = moves[..., 0, None, None], moves[..., 1, None, None]
    i, j, p, q = np.ogrid[:oh, :ow, :ny, :nx]
    y = top + i * (height / oh) + dy * offset_scale * height + p * (height / oh) / ny
    x = left + j * (width / ow) + dx * offset_scale * width + q * (width / ow) / nx
    y, x = (axis.reshape(oh, ow, -1) for axis in np.broadcast_arrays(y, x))
    return y, x, offset_scale * height, offset_scale * width
