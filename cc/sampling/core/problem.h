// One call of a sampling op, as the kernels see it. All four are the same sum:
//
//   output[image, site, group] = sum over points of weight * map[image, position, group]
#pragma once

#include "cc/sampling/core/shapes.h"

namespace tf_roiops::sampling {

// Plain data, so that a CUDA kernel can take it by value.
struct Problem : Options {
  // Of the output and of the map. They differ only for a map of bytes.
  DType dtype, map_dtype;
  int images, groups, depth, points;
  // In one image.
  int pixels;
  int64_t sites;
  // The coordinates of a position, and the map's size along each, in the positions' order.
  int axes, size[3];
  // Where sites are pixels of an output map: its width, and how far a position moves with a site's
  // row and with its column.
  int sites_per_row, row_step[2], column_step[2];

  // Weights may be null.
  const void *map, *positions, *weights;
  Integers level_shapes;

  TF_ROIOPS_INLINE int channels() const { return groups * depth; }
  TF_ROIOPS_INLINE int corners() const {
    return rule.reads_one_pixel()                        ? 1
           : rule.interpolation == Interpolation::kCubic ? 16
                                                         : 1 << axes;
  }
  // With nothing to sum, every result is zeros.
  bool empty() const { return !images || !sites || !channels() || !points; }
};

// For inputs that OutputShape accepted.
Problem MakeProblem(const Op& op, const Operands& inputs);

}  // namespace tf_roiops::sampling
