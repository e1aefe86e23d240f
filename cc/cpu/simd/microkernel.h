// What all inner loops, or microkernels, have in common. They are compiled once for each
// instruction set. The passes in cpu/ cut up the work and call them through tables of function
// pointers. In their arguments, `void*` data has the call's type, and offsets and strides count
// elements.
//
// A header declares a table with a static function `For<InstructionSet>(DType)`. Its source defines
// that function, and names the table in TF_ROIOPS_INSTANTIATE. ActiveMicrokernels then picks the
// copy for this processor.
//
// Many loops begin by copying a struct that they were `given`. The compiler can keep a local copy
// in registers, but would have to read the original again after every store.
#pragma once

#include "cc/core/scalar.h"

namespace tf_roiops::cpu {

// Oldest first. Each includes the one before it.
enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// The lanes of the widest vector. Sums that a microkernel adds to need this many spare elements
// after their last channel.
constexpr int kWidestVector = 16;

// A place in a tensor. `end` is the end of the whole tensor: a vector load may run past the
// elements that are wanted, but not past `end`.
struct Source {
  const void *data, *end;
};

}  // namespace tf_roiops::cpu

#define TF_ROIOPS_INSTANTIATE(Table)                                             \
  template Table<float> Table<float>::For<InstructionSet::TF_ROIOPS_ISA>(DType); \
  template Table<double> Table<double>::For<InstructionSet::TF_ROIOPS_ISA>(DType)
