#include "cc/correlation/core/ops.h"

#include "cc/core/checks.h"
#include "cc/core/error.h"
#include "cc/core/window.h"
#include "cc/correlation/core/problem.h"

namespace tf_roiops::correlation {
namespace {

constexpr int kMaxRadius = 1024;

std::any Parse(const Attributes& attributes) {
  Options options{};
  attributes.Ints("radius", 0, kMaxRadius, 4, options.radius);
  attributes.Ints("dilation", 1, kMaxStep, 2, options.dilation);
  attributes.Ints("groups", 1, kMaxCount, 1, &options.groups);
  options.mean = attributes.Choice("reduction", {"mean", "sum"}) == 0;
  if (options.outputs() > kMaxCount) {
    Refuse("groups times the displacements within radius may be at most ", kMaxCount, ", got ",
           options.groups, " x ", options.steps(kY), " x ", options.steps(kX));
  }
  return options;
}

std::vector<Shape> Shapes(const Op& op, const Operands& inputs) {
  const Options& options = op.options<Options>();
  const Shape first = CheckMap(inputs[kFeatures1]);
  CheckMap(inputs[kFeatures2]);
  Shape shape = CheckShape(inputs[kFeatures2], first, "that of features1");
  if (Known(shape[3]) && shape[3] % options.groups) {
    Refuse("features1 and features2 have ", shape[3],
           " channels, which is not a multiple of groups=", options.groups);
  }
  shape.sizes[3] = options.outputs();
  return {shape};
}

TF_ROIOPS_REGISTRATION void DeclareOps() {
  Register({kFamily,
            "RoiopsCorrelation",
            "correlation",
            {kFeatures1, kFeatures2},
            {kOutput},
            {"radius: list(int)", "dilation: list(int) = [1, 1]", "groups: int = 1",
             "reduction: {'mean', 'sum'} = 'mean'"},
            Parse,
            Shapes});
}

}  // namespace
}  // namespace tf_roiops::correlation
