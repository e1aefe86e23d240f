// Keeps a value in a register, where the optimiser would make it again at each use.
#pragma once

#include "cc/cpu/simd/vector.h"

namespace tf_roiops::cpu {
namespace {

// GCC folds a load into each multiply-add that uses it, which repeats the load.
template <class V>
TF_ROIOPS_INLINE V InRegister(V vector) {
#if defined(TF_ROIOPS_AVX512) || defined(TF_ROIOPS_AVX2)
  asm("" : "+v"(vector));
#endif
  return vector;
}

// GCC gives each unrolled use of a moving address a variable of its own, and spills them all.
TF_ROIOPS_INLINE intptr_t InRegister(intptr_t address) {
  asm("" : "+r"(address));
  return address;
}

}  // namespace
}  // namespace tf_roiops::cpu
