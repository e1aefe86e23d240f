// What all inner loops have in common. They are compiled once for each instruction set, and know no
// geometry: they are given addresses and weights, and stream through channels. `void*` data has the
// call's type, and offsets and strides count elements.
//
// A header declares a table of loops with a static `For<InstructionSet>(DType)`, which its source
// defines and names in TF_ROIOPS_INSTANTIATE. ActiveMicrokernels picks the copy to run.
#pragma once

#include "cc/core/scalar.h"

namespace tf_roiops::cpu {

// Oldest first. Each includes the one before it.
enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// Sums that a microkernel adds to need this many spare elements after the last channel.
constexpr int kWidestVector = 16;

// Part of a tensor. `end` is the end of the whole, up to which wide loads may run over.
struct Source {
  const void *data, *end;
};

}  // namespace tf_roiops::cpu

#define TF_ROIOPS_INSTANTIATE(Table)                                             \
  template Table<float> Table<float>::For<InstructionSet::TF_ROIOPS_ISA>(DType); \
  template Table<double> Table<double>::For<InstructionSet::TF_ROIOPS_ISA>(DType)
