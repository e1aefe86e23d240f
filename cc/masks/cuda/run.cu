#include "cc/cuda/run.h"
#include "cc/masks/cuda/paste.h"

namespace tf_roiops::masks::cuda {
namespace {

void RunPass(const Op& op, const Operands& inputs, const Operands& results, const Device& device) {
  const Tensor& output = results[kPasted];
  if (!output.bytes()) return;
  const Problem problem(op, inputs);
  WithElement(problem.dtype, [&](auto element) {
    using T = decltype(element);
    if (problem.thresholded) return Paste<T, uint8_t, 8>(problem, output, device);
    Paste<T, T, 16 / sizeof(T)>(problem, output, device);
  });
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() { Families::Add(kFamily, RunPass); }

}  // namespace
}  // namespace tf_roiops::masks::cuda
