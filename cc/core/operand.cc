#include "cc/core/operand.h"

namespace tf_roiops {

const Tensor& Operands::operator[](std::string_view name) const {
  static const Tensor& absent = *new Tensor{};
  for (const Tensor& tensor : tensors) {
    if (tensor.name == name) return tensor;
  }
  return absent;
}

std::vector<Tensor> Operands::All(const Operand& operand) const {
  std::vector<Tensor> found;
  for (const Tensor& tensor : tensors) {
    if (tensor.name == operand.name) found.push_back(tensor);
  }
  return found;
}

}  // namespace tf_roiops
