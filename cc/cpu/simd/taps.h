// Weighted sums of rows that are given by their addresses, and both of their derivatives. A row is
// the adjacent channels of one pixel, and a vector holds channels. Sampling and deformable
// convolution use these loops, and so does the gradient of box coordinates.
//
// A pixel that is off the map has the address of some zeros, and every row may be read past its end
// (../padded_rows.h). So no loop needs a branch for borders, or for the last channels.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::cpu {

// How many elements of a row the loops may read, or add to.
TF_ROIOPS_INLINE int64_t PaddedDepth(int64_t depth) {
  return depth <= 4 ? 4 : depth <= 8 ? 8 : RoundUp(depth, kWidestVector);
}

// The loops prefetch later rows, so they read up to this many addresses past the last.
constexpr int kSpareAddresses = 16;

// Says where rows lie in memory, given their numbers.
struct RowPlaces {
  // The address of row `begin`.
  intptr_t first;
  int32_t begin, count;
  uint32_t stride_bytes;
  // The address given to every row outside [begin, begin + count).
  intptr_t missing_row;
  // A row that starts after `last_whole` is read from a padded copy, `to_copy` bytes away.
  intptr_t last_whole, to_copy;
};

// There are `rows` results of `depth` channels. Each result sums `points` samples, and each sample
// has 1, 4, 8 or 16 corners. Corner c of sample i is entry c * pitch + i of both arrays. The
// addresses must be valid up to the pitch, even past the last sample.
template <class P>
struct Taps {
  const intptr_t* addresses;
  const P* weights;
  int pitch, corners, points, rows, depth;
};

// Row i starts at element i * stride. Set `stream` only if rows are made of whole cache lines.
struct OutputRows {
  void* data;
  int64_t stride;
  bool stream;
};

// `grads` has, for each sample, the address of its result's gradient. Results and gradients have
// the output's type, except in the `_widened` loops, where they have type P.
template <class P>
struct TapKernels {
  template <InstructionSet>
  static TapKernels For(DType dtype);

  // Turns row numbers into addresses. `count` must be a multiple of kWidestVector.
  void (*find_addresses)(const int32_t* rows, int count, const RowPlaces& places,
                         intptr_t* addresses);
  // Writes each result: the sum of weight * row over all corners of its samples.
  void (*blend)(const Taps<P>& taps, OutputRows out);
  void (*blend_widened)(const Taps<P>& taps, OutputRows out);
  // Gives each corner the dot product of its row with its sample's gradient. Reads no weights.
  void (*dot)(const Taps<P>& taps, const intptr_t* grads, P* dots);
  void (*dot_widened)(const Taps<P>& taps, const intptr_t* grads, P* dots);
  // The reverse of `blend`: adds weight * gradient to the row of each corner, for the `count`
  // samples listed, in order. The addresses must be those of padded sums of type P.
  void (*scatter)(const Taps<P>& taps, const intptr_t* grads, const int* samples, int count);
  // Copies padded sums to a tensor, and rounds them to its type.
  void (*unpad)(const P* sums, int rows, int depth, OutputRows out);
};

}  // namespace tf_roiops::cpu
