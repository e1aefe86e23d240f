// Blends two rows of a mask that have been resized to their box's width.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::masks::cpu {

using namespace tf_roiops::cpu;

// The rows may be read up to a vector past `length`.
template <class P>
struct RowPair {
  const P* rows[2];
  P weights[2];
  int length;
};

template <class P>
struct RowKernels {
  template <InstructionSet>
  static RowKernels For(DType dtype);

  void (*blend)(const RowPair<P>& pair, void* values);
  void (*compare)(const RowPair<P>& pair, float threshold, uint8_t* flags);
};

}  // namespace tf_roiops::masks::cpu
