#include "cc/cuda/run.h"

#include "cc/cuda/transpose.h"

namespace tf_roiops::cuda {

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device) {
  const auto run = Families::Of(op.spec());
  if (!op.channels_first()) return run(op, inputs, results, device);
  const ChannelsLastCall call(op, inputs, results, false, device.allocate);
  for (const Transposition& copy : call.before) Transpose(copy, device);
  run(op, call.inputs, call.results, device);
  for (const Transposition& copy : call.after) Transpose(copy, device);
}

uintptr_t AddressBits(const Op& op, const Operands& inputs, const Operands& results) {
  uintptr_t bits = 0;
  for (const Operands* operands : {&inputs, &results}) {
    for (const Tensor& tensor : operands->tensors) {
      const Type type = op.Declared(tensor.name).type;
      if (type != Type::kValue && type != Type::kByte) continue;
      bits |= reinterpret_cast<uintptr_t>(tensor.data);
    }
  }
  return bits;
}

}  // namespace tf_roiops::cuda
