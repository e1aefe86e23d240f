// The CUDA back end's one entry point.
#pragma once

#include "cc/core/family_table.h"
#include "cc/core/op.h"
#include "cc/cuda/device.h"

namespace tf_roiops::cuda {

// As cpu::Run, on device memory. A kernel cannot raise, so where the CPU would refuse a value, the
// results that depend on it are NaN.
void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device);

// Each family adds its own Run, whose tensors all have their channels last.
using Families = FamilyTable<decltype(&Run)>;

// The OR of the addresses of a call's values. A slice of a tensor may start anywhere, and then
// cannot be read in packs.
uintptr_t AddressBits(const Op& op, const Operands& inputs, const Operands& results);

}  // namespace tf_roiops::cuda
