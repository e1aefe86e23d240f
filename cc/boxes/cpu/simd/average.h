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

// The column taps again, for pixels so narrow that a vector holds several bins. Every bin has
// `taps` of them. Tap t of bin j is entry t * pitch + j, and its weight is there four times.
struct PixelColumns {
  int taps, pitch;
  // From the stretch's start. A tap that only fills up reads the zeros past its end.
  const int32_t* offsets;
  const float* weights;
};

// One running sum in float32 would drift by a percent over a million taps.
constexpr int64_t kLongBin = 4096;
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
  // These two are for a row with a stretch, in float32 sums, and up to four channels. In
  // `scatter_pixels` a pixel of the sums has four.
  void (*gather_pixels)(const BinRow<P>& row, const PixelColumns& columns, Source map, int channels,
                        void* out);
  void (*scatter_pixels)(const BinRow<P>& row, BinGradients grad, int channels, P* sums);
  // The adjoint of gather.
  void (*scatter)(const BinRow<P>& row, BinGradients grad, int channels, P* sums);
  // The first bin's dot product with `grad`.
  P (*dot)(const BinRow<P>& row, Source map, int64_t channel_stride, int channels, Source grad);
};

}  // namespace tf_roiops::boxes::cpu
