// The CUDA back end's one entry point.
#pragma once

#include "cc/core/op.h"
#include "cc/cuda/device.h"

namespace tf_roiops::cuda {

// As cpu::Run, on device memory. A kernel cannot raise, so a bad box gives a row of NaN, in the
// output and in the offsets' gradient, and adds nothing to the features' gradient. Results are the
// same bits from run to run.
void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device);

}  // namespace tf_roiops::cuda
