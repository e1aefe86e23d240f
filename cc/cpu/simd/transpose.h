// Transposes matrices of any type, a square of vectors at a time.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::cpu {

// Element (row, column) of `from` goes to (column, row) of `to`.
struct MatrixCopy {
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

  // Uses ordinary stores, so the destination should be in cache.
  void (*transpose)(const MatrixCopy& matrix);
  // Copies bytes with streaming stores, except for a partial cache line at either end.
  void (*stream)(const void* from, void* to, int64_t bytes);
};

}  // namespace tf_roiops::cpu
