#include "cc/cpu/run.h"

#include "cc/correlation/cpu/passes.h"
#include "cc/cpu/memory.h"

namespace tf_roiops::correlation::cpu {
namespace {

template <class P>
void RunAs(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  if (!inputs[kFeatures1].bytes()) {
    for (const Tensor& result : results.tensors) FillWithZeros(result.data, result.bytes(), pool);
  } else if (op.is_gradient()) {
    WriteGradients<P>(op, inputs, results, pool);
  } else {
    Correlate<P>(op, inputs, results[kOutput], pool);
  }
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() {
  Families::Add(kFamily, {ByPrecision<RunAs<float>, RunAs<double>>});
}

}  // namespace
}  // namespace tf_roiops::correlation::cpu
