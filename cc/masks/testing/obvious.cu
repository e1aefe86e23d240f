// A thread for each pixel.
#include "cc/masks/cuda/paste.h"
#include "cc/testing/obvious.h"

namespace tf_roiops::masks::cuda {
namespace {

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device,
         bool) {
  const Problem problem(op, inputs);
  (problem.thresholded ? Paste<float, uint8_t, 1>
                       : Paste<float, float, 1>)(problem, results[kPasted], device);
}

TF_ROIOPS_REGISTRATION void AddToTable() { testing::ObviousKernels::Add(kFamily, Run); }

}  // namespace
}  // namespace tf_roiops::masks::cuda
