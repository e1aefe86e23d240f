#include "cc/cpu/run.h"

#include "cc/cpu/memory.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::cpu {

void Run(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  for (const Tensor& result : results.tensors) PrepareToWrite(result.data, result.bytes(), pool);
  const Family& family = Families::Of(op.spec());
  if (!op.channels_first()) return family.run(op, inputs, results, pool);
  std::vector<Buffer> copies;
  const bool in_place = !op.is_gradient() && !op.is_tangent() && family.writes_channels_first(op);
  const ChannelsLastCall call(op, inputs, results, in_place, [&](int64_t bytes) {
    void* data = copies.emplace_back(bytes).data();
    PrepareToWrite(data, bytes, pool);
    return data;
  });
  for (const Transposition& copy : call.before) Transpose(copy, pool);
  family.run(op, call.inputs, call.results, pool);
  for (const Transposition& copy : call.after) Transpose(copy, pool);
}

}  // namespace tf_roiops::cpu
