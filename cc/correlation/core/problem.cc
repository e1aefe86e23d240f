#include "cc/correlation/core/problem.h"

namespace tf_roiops::correlation {
namespace {

// Any dilation of the map's size or more leaves the map in one step. So it is capped there, which
// keeps strides small.
Search SearchAlong(const Options& options, int axis, int size) {
  return {size, options.steps(axis), options.radius[2 * axis],
          Min(options.dilation[axis], Max(size, 1))};
}

}  // namespace

Problem::Problem(const Op& op, const Operands& inputs) : dtype(inputs.dtype()) {
  const Options& options = op.options<Options>();
  const Shape& shape = inputs[kFeatures1].shape;
  images = shape[0];
  groups = options.groups;
  depth = shape[3] / groups;
  y = SearchAlong(options, kY, shape[1]);
  x = SearchAlong(options, kX, shape[2]);
  scale = options.mean ? 1.0 / Max(depth, 1) : 1;
}

GradientProblem::GradientProblem(const Op& op, const Operands& inputs, std::string_view map)
    : Problem(op, inputs),
      partners(inputs[map == kFeatures1.name ? kFeatures2 : kFeatures1].data),
      grad(inputs[kGrad].data),
      first_weight(0),
      per_step{x.steps, 1} {
  if (map == kFeatures1.name) return;
  y = y.Reversed();
  x = x.Reversed();
  // A step forwards moves to the next partner, and one place back in its window.
  const int64_t down = int64_t{y.dilation} * x.size * outputs();
  const int64_t across = int64_t{x.dilation} * outputs();
  first_weight = window() - 1 - y.before * down - x.before * across;
  per_step[kY] = down - x.steps;
  per_step[kX] = across - 1;
}

}  // namespace tf_roiops::correlation
