// Weighted sums of pixels, and their adjoint.
#pragma once

#include "cc/boxes/cpu/simd/bin_gradients.h"

namespace tf_roiops::boxes::cpu {

template <class P>
struct Tap {
  int64_t offset;
  P weight;
};

// Neighbouring bins that share their row taps. Bin j is those crossed with the column taps from
// starts[j] to starts[j + 1]: offsets add and weights multiply.
template <class P>
struct BinRow {
  const Tap<P>* rows;
  int row_count;
  const Tap<P>* columns;
  const int* starts;
  int bins;
  // If the columns read most of a short stretch of each row, where it starts and how long it
  // is. The two axes are then applied in turn, which takes fewer steps and reads memory in order.
  int64_t stretch_start = 0, stretch_length = 0;
};

// In elements.
constexpr int kLongestStretch = 12 << 10;

template <class P>
struct AverageKernels {
  template <InstructionSet>
  static AverageKernels For(DType dtype);

  // Bin j goes to out + j * bin_stride.
  void (*gather)(const BinRow<P>& row, Source map, int channels, void* out, int64_t bin_stride,
                 bool stream);
  // The same, from a map whose channels lie `channel_stride` apart.
  void (*gather_strided)(const BinRow<P>& row, Source map, int64_t channel_stride, int channels,
                         void* out, int64_t bin_stride);
  // The adjoint of gather.
  void (*scatter)(const BinRow<P>& row, BinGradients grad, int channels, P* sums);
  // The first bin's dot product with `grad`.
  P (*dot)(const BinRow<P>& row, Source map, int64_t channel_stride, int channels, Source grad);
};

}  // namespace tf_roiops::boxes::cpu
