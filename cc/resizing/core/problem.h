// One call, as the kernels see it. A map is a volume that is one pixel deep.
#pragma once

#include <vector>

#include "cc/core/op.h"
#include "cc/resizing/core/axis.h"
#include "cc/resizing/core/ops.h"

namespace tf_roiops::resizing {

// float32 holds the centre of every pixel along such a side exactly.
constexpr int64_t kLongestSide = 1 << 22;

enum VolumeAxis { kDepth, kHeight, kWidth, kAxes };

struct Options {
  Mode mode;
  bool align_corners, antialias;
  // None, one for all axes, or one for each.
  std::vector<double> scale_factors;

  double FactorOf(int axis) const { return scale_factors[scale_factors.size() > 1 ? axis : 0]; }
};

// The op and its gradient op both turn `from` into `to`. In the gradient op, `from` is the output's
// gradient, and each axis' weights are transposed.
template <class P>
struct Problem {
  Problem(const Op& op, const Operands& inputs, const Operands& results)
      : backward(op.is_gradient()),
        from(backward ? inputs[kGrad] : inputs[kFeatures]),
        to(results.tensors.front()),
        images(to.shape[0]),
        channels(to.shape[-1]) {
    const Options& options = op.options<Options>();
    const int missing = kAxes + 2 - to.shape.rank();
    for (int axis = 0; axis < kAxes; ++axis) {
      from_size[axis] = axis < missing ? 1 : from.shape[1 + axis - missing];
      to_size[axis] = axis < missing ? 1 : to.shape[1 + axis - missing];
      const int before = (backward ? to_size : from_size)[axis];
      const int after = (backward ? from_size : to_size)[axis];
      rules[axis] = axis < missing ? AxisRule<P>::Unchanged(1)
                                   : RuleFor(options, axis - missing, before, after);
    }
  }

  bool Changes(int axis) const { return from_size[axis] != to_size[axis] || rules[axis].step != 1; }

  bool backward;
  const Tensor &from, &to;
  int64_t images;
  int channels;
  int from_size[kAxes], to_size[kAxes];
  AxisRule<P> rules[kAxes];

 private:
  static AxisRule<P> RuleFor(const Options& options, int axis, int inputs, int outputs) {
    const bool by_sizes =
        options.scale_factors.empty() || options.align_corners || options.mode == Mode::kArea;
    // In these two cases PyTorch copies an axis that keeps its size, whatever the factor.
    const bool ignores_factor = options.mode == Mode::kBilinear || options.antialias;
    if (inputs == outputs && (by_sizes || ignores_factor)) return AxisRule<P>::Unchanged(inputs);
    const int ends = options.align_corners;
    const P ratio = outputs > ends ? P(inputs - ends) / (outputs - ends) : 0;
    const P step = by_sizes ? ratio : P(1 / options.FactorOf(axis));
    return {options.mode, options.align_corners, options.antialias, inputs, outputs, step};
  }
};

}  // namespace tf_roiops::resizing
