// The forward pass's inner loop. Each lane is a pixel, so a sum over channels needs no shuffle.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::correlation::cpu {

using namespace tf_roiops::cpu;

// The most rows of the first map that share each vector of the second.
constexpr int kBandRows = 3;

// A vector of pixels from each of a few rows of the first map, against one row of the second.
template <class P>
struct RowProducts {
  int rows, groups, depth, steps, dilation;
  // [channel][kBandRows][lane].
  const P* firsts;
  // Column 0 of a row that is [channel][column]. Up to a vector is read past each end of a channel,
  // and what is there does not matter.
  const P* seconds;
  int64_t second_stride;
  // The column that lane 0 meets at the first step. Some lane is on the map at every step.
  int partner, width;
  P scale;
  // Memory to bring into cache meanwhile, a vector's worth for each channel. It need not exist.
  intptr_t upcoming;
  // Gets a vector for each step, at row * row_stride + group * group_stride.
  P* sums;
  int64_t row_stride, group_stride;
};

template <class P>
struct ProductKernels {
  template <InstructionSet>
  static ProductKernels For(DType dtype);

  int lanes;
  void (*multiply)(const RowProducts<P>& products);
};

}  // namespace tf_roiops::correlation::cpu
