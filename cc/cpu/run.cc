#include "cc/cpu/run.h"

#include "cc/cpu/memory.h"

namespace tf_roiops::cpu {

void Run(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  for (const Tensor& result : results.tensors) PrepareToWrite(result.data, result.bytes(), pool);
  Families::Of(op.spec())(op, inputs, results, pool);
}

}  // namespace tf_roiops::cpu
