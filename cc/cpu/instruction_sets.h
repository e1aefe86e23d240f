// Chooses among the copies of the microkernels at run time.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::cpu {

InstructionSet ActiveInstructionSet();

// Whether MatrixKernels::multiply_pairs can run in the active set, and is faster than `multiply`.
bool HasFastPairProducts();

template <class Table>
Table ActiveMicrokernels(DType dtype) {
#if defined(__x86_64__)
  const InstructionSet active = ActiveInstructionSet();
  if (active == InstructionSet::kAvx512) return Table::template For<InstructionSet::kAvx512>(dtype);
  if (active == InstructionSet::kAvx2) return Table::template For<InstructionSet::kAvx2>(dtype);
#endif
  return Table::template For<InstructionSet::kBaseline>(dtype);
}

}  // namespace tf_roiops::cpu

extern "C" {
// The name of a set that this processor can run, oldest first; null past the last.
const char* tf_roiops_instruction_set_name(int index);
// The index of the set in use: the newest, until another is chosen.
int tf_roiops_instruction_set();
// Ignores an index that has no name.
void tf_roiops_use_instruction_set(int index);
}
