// Transposes matrices of any type, a square of vectors at a time.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::cpu {

// Element (row, column) of `from` goes to (column, row) of `to`.
struct Transposal {
  const void* from;
  int64_t from_stride;
  int rows, columns;
  void* to;
  int64_t to_stride;
};

template <class P>
struct TransposeKernels {
  template <InstructionSet>
  static TransposeKernels For(DType dtype);

  // For a destination that is in cache.
  void (*transpose)(const Transposal& matrix);
  // Copies bytes around the cache, but for lines that it does not fill.
  void (*stream)(const void* from, void* to, int64_t bytes);
};

}  // namespace tf_roiops::cpu
