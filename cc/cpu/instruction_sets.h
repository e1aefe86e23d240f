// Chooses among the copies of the microkernels at run time.
#pragma once

#include "cc/cpu/microkernels.h"

namespace tf_roiops::cpu {

template <class P>
Microkernels<P> ActiveMicrokernels(DType dtype);

}  // namespace tf_roiops::cpu

extern "C" {
// The name of a set that this processor can run, oldest first; null past the last.
const char* tf_roiops_instruction_set_name(int index);
// The index of the set in use: the newest, until another is chosen.
int tf_roiops_instruction_set();
// Ignores an index that has no name.
void tf_roiops_use_instruction_set(int index);
}
