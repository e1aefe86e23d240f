#include "cc/cuda/run.h"

namespace tf_roiops::cuda {

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device) {
  Families::Of(op.spec())(op, inputs, results, device);
}

uintptr_t AddressBits(const Op& op, const Operands& inputs, const Operands& results) {
  uintptr_t bits = 0;
  for (const Operands* operands : {&inputs, &results}) {
    for (const Tensor& tensor : operands->tensors) {
      if (op.Declared(tensor.name).type != Type::kValue) continue;
      bits |= reinterpret_cast<uintptr_t>(tensor.data);
    }
  }
  return bits;
}

}  // namespace tf_roiops::cuda
