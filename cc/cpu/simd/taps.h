// Weighted sums of rows that are given by their addresses, and both derivatives. A row that does
// not exist has the address of some zeros, so no loop has a branch for borders or for tails.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::cpu {

// How many elements the loops may read of a row, and add to.
TF_ROIOPS_INLINE int64_t PaddedDepth(int64_t depth) {
  return depth <= 4 ? 4 : depth <= 8 ? 8 : RoundUp(depth, kWidestVector);
}

// The loops fetch ahead, and so look at this many addresses past the last.
constexpr int kSpareAddresses = 16;

// Where numbered rows lie.
struct RowPlaces {
  // The address of row `begin`.
  intptr_t first;
  int32_t begin, count;
  uint32_t stride_bytes;
  // Stands for any other row.
  intptr_t missing_row;
  // A row that starts after `last_whole` is read from a padded copy, `to_copy` bytes away.
  intptr_t last_whole, to_copy;
};

// Each of `rows` results has `points` samples, and each sample 1, 4, 8 or 16 corners. Corner
// c of sample i is entry c * pitch + i, and entries up to the pitch hold valid addresses.
template <class P>
struct Taps {
  const intptr_t* addresses;
  const P* weights;
  int pitch, corners, points, rows, depth;
};

// Row i starts at element i * stride. `stream` promises whole lines of the cache.
struct OutputRows {
  void* data;
  int64_t stride;
  bool stream;
};

// `grads` has, for each sample, the address of its result's gradient. The loops called wide have
// results or gradients of type P.
template <class P>
struct TapKernels {
  template <InstructionSet>
  static TapKernels For(DType dtype);

  // `count` is a multiple of kWidestVector.
  void (*find)(const int32_t* rows, int count, const RowPlaces& places, intptr_t* addresses);
  void (*blend)(const Taps<P>& taps, OutputRows out);
  void (*blend_wide)(const Taps<P>& taps, OutputRows out);
  // Each entry's dot product with its gradient. Needs no weights.
  void (*dot)(const Taps<P>& taps, const intptr_t* grads, P* dots);
  void (*dot_wide)(const Taps<P>& taps, const intptr_t* grads, P* dots);
  // The adjoint of blend for the `count` samples listed. The addresses are those of padded sums.
  void (*spread)(const Taps<P>& taps, const intptr_t* grads, const int* samples, int count);
  void (*unpad)(const P* sums, int rows, int depth, OutputRows out);
};

}  // namespace tf_roiops::cpu
