// Where the four ops differ: how a point's coordinates become a position in pixels. A Frame holds
// the shift, scale and origin of each axis. For example, grid_sample without align_corners puts
// coordinate g at (g + 1) * size / 2 - 0.5.
#pragma once

#include <cmath>

#include "cc/sampling/core/problem.h"

namespace tf_roiops::sampling {

template <class P>
struct Frame {
  AxisFrame<P, int> axis[3];
  // Where the point's level starts among the image's pixels. Only attention has more than one
  // level.
  int first_pixel;
};

// The pixels of the levels before `level`, or -1 if a side is out of range.
TF_ROIOPS_INLINE int64_t PixelsBefore(const Problem& problem, int level) {
  int64_t pixels = 0;
  for (int i = 0; i < level; ++i) {
    const int64_t height = problem.level_shapes[2 * i], width = problem.level_shapes[2 * i + 1];
    if (Min(height, width) < 0 || Max(height, width) > kMaxSide) return -1;
    pixels += height * width;
  }
  return pixels;
}

TF_ROIOPS_INLINE bool LevelsFit(const Problem& problem) {
  return PixelsBefore(problem, problem.levels) == problem.pixels;
}

// The frame of the level that a point of attention belongs to. If the levels' sizes do not add up
// to the map's, it makes every position NaN.
template <class P>
TF_ROIOPS_INLINE Frame<P> FrameOfLevel(const Problem& problem, int point) {
  if (!LevelsFit(problem)) return {{{0, NAN, 0, 0, 0}, {0, NAN, 0, 0, 0}, {}}, 0};
  int level = 0;
  while (point >= problem.level_ends[level]) ++level;
  const int height = problem.level_shapes[2 * level], width = problem.level_shapes[2 * level + 1];
  const P origin = problem.rule.reads_one_pixel() ? 0.5 : -0.5;
  return {{{0, P(width), origin, P(width), 1}, {0, P(height), origin, P(height), width}, {}},
          int(PixelsBefore(problem, level))};
}

// Only attention's frame reads a tensor, so the host may call this for the other ops on a GPU too.
template <class P>
TF_ROIOPS_INLINE Frame<P> FrameOf(const Problem& problem, int point) {
  if (problem.kind == Kind::kAttention) return FrameOfLevel<P>(problem, point);
  const int* size = problem.size;
  if (problem.kind == Kind::kFlow) {
    return {{{0, -1, 0, P(size[0]), size[1]}, {0, -1, 0, P(size[1]), 1}, {}}, 0};
  }
  Frame<P> frame{{{0, 1, 0, P(size[0]), 1},
                  {0, 1, 0, P(size[1]), size[0]},
                  {0, 1, 0, P(size[2]), size[0] * size[1]}},
                 0};
  TF_ROIOPS_UNROLL
  for (int i = 0; i < 3; ++i) {
    AxisFrame<P, int>& axis = frame.axis[i];
    if (problem.normalized) {
      axis.shift = 1;
      axis.scale = (axis.size - problem.rule.align_corners) / 2;
      axis.origin = problem.rule.align_corners ? 0 : -0.5;
    } else if (problem.kind == Kind::kAggregate && i < 2) {
      const Window& window = problem.window;
      const int tap = point + (problem.remove_center && point >= problem.points / 2);
      const int along = i ? kY : kX, step = i ? tap % window.kernel[kY] : tap / window.kernel[kY];
      const int centre = window.dilations[along] * (window.kernel[along] - 1) / 2;
      axis.shift = step * window.dilations[along] - centre;
      axis.scale = problem.offset_scale;
      axis.origin = centre - window.pads[along][0];
    }
  }
  return frame;
}

}  // namespace tf_roiops::sampling
