// The output's gradient, as the backward microkernels read it.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::boxes::cpu {

using namespace tf_roiops::cpu;

// A bin's gradient is read from main memory, in pieces too short for the processor to prefetch by
// itself. So the scatters prefetch what lies `ahead` elements after each: the next row of bins.
struct BinGradients {
  Source source;
  int64_t bin_stride, ahead;

  template <class T>
  TF_ROIOPS_INLINE intptr_t Ahead(const T* bin) const {
    return reinterpret_cast<intptr_t>(bin) + ahead * sizeof(T);
  }
};

}  // namespace tf_roiops::boxes::cpu
