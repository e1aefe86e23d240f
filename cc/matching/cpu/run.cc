#include "cc/cpu/run.h"

#include "cc/matching/cpu/passes.h"

namespace tf_roiops::matching::cpu {
namespace {

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  const Tensor& result = results[kMatches];
  if (!result.bytes()) return;
  if (inputs[kCosts]) return Assign<P>({op, inputs, result}, result.as<int32_t>(), pool);
  MatchAnchors<P>({op, inputs, result}, result.as<int32_t>(), pool);
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  Families::Add(kFamily, {ByPrecision<RunAs<float>, RunAs<double>>});
}

}  // namespace
}  // namespace tf_roiops::matching::cpu
