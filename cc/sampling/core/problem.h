// One call of a sampling op, as the kernels see it. All four ops compute the same sum:
//
//   output[image, query, group] = sum over points of weight * map[image, position, group]
//
// A query is one place in the output. A group is `depth` adjacent channels that share positions.
// Each point of a query and group is one sample, and has its own position and weight:
//
//   op                 a query is         a group is     points
//   grid_sample        a point of grid    all channels   1, with no weight
//   dense_image_warp   an output pixel    all channels   1, with no weight
//   deform_attention   a query            a head         those of all levels
//   deform_aggregate   an output pixel    a group        the kernel's taps
#pragma once

#include "cc/sampling/core/shapes.h"

namespace tf_roiops::sampling {

// Plain data, so that a CUDA kernel can take it by value.
struct Problem : Options {
  // The types of the output and of the map. They differ only for a map of bytes.
  DType dtype, map_dtype;
  int images, groups, depth, points;
  // `pixels` and `queries` count those of one image.
  int pixels;
  int64_t queries;
  // How many coordinates a position has, and the map's size along each of them, in the same order.
  int axes, size[3];
  // For the ops whose positions are offsets from an output pixel: the output's width, and how far
  // each coordinate moves from one row, or column, to the next. The width is 0 for the other ops.
  int queries_per_row, row_step[2], column_step[2];

  // `weights` is null for an op that has none.
  const void *map, *positions, *weights;
  Integers level_shapes;

  TF_ROIOPS_INLINE int channels() const { return groups * depth; }
  // How many pixels one sample reads.
  TF_ROIOPS_INLINE int corners() const {
    return rule.reads_one_pixel()                        ? 1
           : rule.interpolation == Interpolation::kCubic ? 16
                                                         : 1 << axes;
  }
  // With nothing to sum, every result is zeros.
  bool empty() const { return !images || !queries || !channels() || !points; }
};

// For inputs that OutputShape accepted.
Problem MakeProblem(const Op& op, const Operands& inputs);

}  // namespace tf_roiops::sampling
