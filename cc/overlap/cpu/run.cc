#include "cc/cpu/run.h"

#include "cc/overlap/cpu/passes.h"

namespace tf_roiops::overlap::cpu {
namespace {

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  for (const Tensor& result : results.tensors) {
    if (!result.bytes()) continue;
    if (result.name == kKept.name) {
      Suppress(Suppression<P>(op, inputs, result), result.as<int32_t>(), pool);
    } else {
      Compare(Comparison<P>(op, inputs, result), result.as<P>(), pool);
    }
  }
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  Families::Add(kFamily, {ByPrecision<RunAs<float>, RunAs<double>>});
}

}  // namespace
}  // namespace tf_roiops::overlap::cpu
