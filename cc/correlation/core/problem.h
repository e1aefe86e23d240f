// A call of correlation, as plain data for the kernels of both back ends.
#pragma once

#include "cc/core/op.h"
#include "cc/correlation/core/ops.h"
#include "cc/correlation/core/search.h"

namespace tf_roiops::correlation {

struct Options {
  int radius[4];  // Up, down, left, right.
  int dilation[2], groups;
  bool mean;

  int steps(int axis) const { return radius[2 * axis] + 1 + radius[2 * axis + 1]; }
  int64_t outputs() const { return int64_t{groups} * steps(kY) * steps(kX); }
};

struct Problem {
  Problem(const Op& op, const Operands& inputs);

  DType dtype;
  // `depth` is the channels of one group.
  int images, groups, depth;
  Search y, x;
  // What each sum is multiplied by.
  double scale;

  TF_ROIOPS_INLINE int channels() const { return groups * depth; }
  // The outputs of a pixel in one group, and in all.
  TF_ROIOPS_INLINE int window() const { return y.steps * x.steps; }
  TF_ROIOPS_INLINE int outputs() const { return groups * window(); }
  TF_ROIOPS_INLINE int64_t Pixel(int image, int row, int column) const {
    return (int64_t{image} * y.size + row) * x.size + column;
  }
  int64_t pixels() const { return Pixel(images, 0, 0); }
};

// Both gradients have one form. Each pixel sums its partners in the other map, and weighs each by
// the gradient of the output that the two made together. So a pixel is written once, by its owner.
//
// The first map's weights all lie at its own pixel. The second map searches in reverse, and finds
// each weight at the partner's pixel. Either way, the weight's place is linear in the steps.
struct GradientProblem : Problem {
  // `map` names the input whose gradient this is.
  GradientProblem(const Op& op, const Operands& inputs, std::string_view map);

  const void *partners, *grad;
  // The weight for steps (i, j) is at pixel * outputs() + group * window() + first_weight
  // + i * per_step[kY] + j * per_step[kX].
  int64_t first_weight, per_step[2];

  // Within a block, the weight for pixel p and shared partner s lies p * per_pixel() + s *
  // per_step[kX] after the weight for p = s = 0.
  TF_ROIOPS_INLINE int64_t per_pixel() const {
    return int64_t{x.dilation} * outputs() - per_step[kX];
  }
  TF_ROIOPS_INLINE int64_t WeightAt(int64_t pixel, int i) const {
    return pixel * outputs() + first_weight + i * per_step[kY];
  }
};

}  // namespace tf_roiops::correlation
