// The inner loops of the averaging ops. ../average.cc walks through an example.
#pragma once

#include "cc/boxes/cpu/simd/bin_gradients.h"

namespace tf_roiops::boxes::cpu {

// One pixel along one axis: its offset in elements, and its weight.
template <class P>
struct Tap {
  int64_t offset;
  P weight;
};

// Neighbouring bins that share their row taps. Bin j crosses each row tap with each column tap from
// starts[j] up to starts[j + 1]: the two offsets are added and the two weights are multiplied.
template <class P>
struct BinRow {
  const Tap<P>* rows;
  int row_count;
  const Tap<P>* columns;
  const int* starts;
  int bins;
  // The slice is the part of a map's row from the first column tap to the last, in elements. It is
  // set only if it is short and the columns read much of it. The rows' slices are then blended
  // first and the columns afterwards, which takes fewer steps and reads memory in order.
  int64_t slice_start = 0, slice_length = 0;
};

// The column taps, rearranged for thin_crops.h. Every bin is padded to the same number of taps. Tap
// t of bin j is entry t * pitch + j, and `weights` repeats each entry four times, once per lane.
struct ThinColumns {
  int taps, pitch;
  // Counted from the start of the slice. A padding tap points to the zeros just past its end.
  const int32_t* offsets;
  const float* weights;
};

// A bin with more taps than this is summed in parts. One running sum in float32 would drift by a
// percent over a million taps.
constexpr int64_t kLongBin = 4096;
// In elements. The blended slice is kept on the stack.
constexpr int kLongestSlice = 12 << 10;

template <class P>
struct AverageKernels {
  template <InstructionSet>
  static AverageKernels For(DType dtype);

  // Sums each bin of the row, and writes bin j at out + j * bin_stride.
  void (*gather)(const BinRow<P>& row, Source map, int channels, void* out, int64_t bin_stride,
                 bool stream);
  // The same, from a map whose channels lie `channel_stride` apart.
  void (*gather_strided)(const BinRow<P>& row, Source map, int64_t channel_stride, int channels,
                         void* out, int64_t bin_stride);
  // These two need a row with a slice, float32 sums and at most four channels. `scatter_thin`
  // expects each pixel of the sums to be padded to four channels.
  void (*gather_thin)(const BinRow<P>& row, const ThinColumns& columns, Source map, int channels,
                      void* out);
  void (*scatter_thin)(const BinRow<P>& row, BinGradients grad, int channels, P* sums);
  // The reverse of `gather`: adds each bin's gradient, times the weights, to its pixels in `sums`.
  void (*scatter)(const BinRow<P>& row, BinGradients grad, int channels, P* sums);
  // Sums the row's first bin, and returns the dot product of its channels with `grad`.
  P (*dot)(const BinRow<P>& row, Source map, int64_t channel_stride, int channels, Source grad);
};

}  // namespace tf_roiops::boxes::cpu
