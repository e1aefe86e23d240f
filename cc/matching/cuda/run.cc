#include "cc/cuda/run.h"

#include "cc/matching/cuda/passes.h"

namespace tf_roiops::matching::cuda {
namespace {

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Tensor& result, const Device& device) {
  if (!result.bytes()) return;
  if (inputs[kCosts]) return Assign<P>({op, inputs, result}, result.as<int32_t>(), device);
  MatchAnchors<P>({op, inputs, result}, result.as<int32_t>(), device);
}

void RunPass(const Op& op, const Operands& inputs, const Operands& results, const Device& device) {
  (inputs.dtype() == DType::kFloat64 ? RunAs<double> : RunAs<float>)(op, inputs, results[kMatches],
                                                                     device);
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() { Families::Add(kFamily, RunPass); }

}  // namespace
}  // namespace tf_roiops::matching::cuda
