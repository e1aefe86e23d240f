// Copies between a tensor's type and the precision P of sums.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::cpu {

// `count` runs of `length` elements. The strides lead from one run to the next.
struct Runs {
  int64_t count, length, from_stride, to_stride;
};

template <class P>
struct ConvertKernels {
  template <InstructionSet>
  static ConvertKernels For(DType dtype);

  int lanes;
  // `widen` converts the tensor's elements to P, and `narrow` rounds P to the tensor's type.
  void (*widen)(Source from, P* to, Runs runs);
  void (*narrow)(const P* from, void* to, Runs runs, bool stream);
};

}  // namespace tf_roiops::cpu
