#include "cc/cpu/run.h"

#include "cc/cpu/memory.h"
#include "cc/cpu/transpose.h"

namespace tf_roiops::cpu {

void Run(const Op& op, const Operands& inputs, const Operands& results, const ThreadPool& pool) {
  for (const Tensor& result : results.tensors) PrepareToWrite(result.data, result.bytes(), pool);
  const Family& family = Families::Of(op.spec());
  if (!op.channels_first()) return family.run(op, inputs, results, pool);
  std::vector<Buffer> copies;
  const bool forward = !op.is_gradient() && !op.is_tangent();
  const ChannelsLastCall call(op, inputs, results, forward && family.writes_channels_first(op),
                              [&](int64_t bytes) { return copies.emplace_back(bytes).data(); });
  const auto prepare = [&](const Transposition& copy, const void* scratch) {
    PrepareToWrite(const_cast<void*>(scratch), copy.elements() * SizeOf(copy.dtype), pool);
  };
  const auto few_pixels = [&](const Transposition& copy) {
    return family.few_pixels && copy.input >= 0 ? family.few_pixels(op, call.inputs, copy.input)
                                                : std::nullopt;
  };
  for (auto copy = call.before.rbegin(); copy != call.before.rend(); ++copy) {
    if (const auto runs = forward ? few_pixels(*copy) : std::nullopt) {
      TransposePixels(*copy, ChannelsGo::kLast, *runs, pool);
    } else {
      prepare(*copy, copy->to);
      Transpose(*copy, pool);
    }
  }
  for (const Transposition& copy : call.after) prepare(copy, copy.from);
  family.run(op, call.inputs, call.results, pool);
  for (const Transposition& copy : call.after) {
    if (const auto runs = few_pixels(copy)) {
      FillWithZeros(copy.to, copy.elements() * SizeOf(copy.dtype), pool);
      TransposePixels(copy, ChannelsGo::kFirst, *runs, pool);
    } else {
      Transpose(copy, pool);
    }
  }
}

}  // namespace tf_roiops::cpu
