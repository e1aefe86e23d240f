// The inner loops, compiled once for each instruction set. They know no geometry: they are given
// addresses and weights, and stream through channels. `void*` data has the features' type, and
// offsets and strides count elements.
#pragma once

#include "cc/core/scalar.h"

namespace tf_roiops::cpu {

// Sums that a microkernel adds to need this many spare elements after the last channel.
constexpr int kWidestVector = 16;

// Part of a tensor. `end` is the end of the whole, up to which wide loads may run over.
struct Source {
  const void *data, *end;
};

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

// A bin's gradient comes from main memory in pieces too short for the processor to foresee, so
// scatters fetch what lies `ahead` of each.
struct BinGradients {
  Source source;
  int64_t bin_stride, ahead;
};

template <class P>
struct AverageKernels {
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

// A sample's place along one axis, for maxima. A whole pixel uses only index 0.
template <class P>
struct Candidate {
  int64_t offset[2];
  P weight[2];
  // In the sums of a backward pass; negative where the pixel belongs to another tile.
  int64_t sum_offset[2];
  // Stands for a run of samples off the map, which take part as 0.
  bool outside;
};

// As BinRow, with candidates in row-major order.
template <class P>
struct CandidateRow {
  const Candidate<P>* rows;
  int row_count;
  const Candidate<P>* columns;
  const int* starts;
  int bins;
  bool whole_pixels;
};

template <class P>
struct MaximumKernels {
  void (*pool)(const CandidateRow<P>& row, Source map, int channels, void* out, bool stream);
  // Finds each maximum again, and adds the bin's gradient there.
  void (*scatter)(const CandidateRow<P>& row, Source map, BinGradients grad, int channels, P* sums);
};

// `count` runs of `length` elements.
struct Runs {
  int64_t count, length, from_stride, to_stride;
};

template <class P>
struct ConvertKernels {
  int lanes;
  void (*widen)(Source from, P* to, Runs runs);
  void (*narrow)(const P* from, void* to, Runs runs, bool stream);
};

// One bilinear sample. Off the map, pixel[0] is negative and weight[0] is its value.
template <class P>
struct Corners {
  int64_t pixel[4];
  P weight[4];
};

// `count` samples, `stride` Corners apart, each over `channels` of pixels `pixel_stride` long.
template <class P>
struct Samples {
  const Corners<P>* corners;
  int64_t count, stride, pixel_stride;
  int channels;
};

// In all four, sample i has the row at rows + i * row_stride.
template <class P>
struct SampleKernels {
  void (*read)(const Samples<P>& samples, Source map, P* rows, int64_t row_stride);
  void (*read_narrow)(const Samples<P>& samples, Source map, void* rows, int64_t row_stride,
                      bool stream);
  // The adjoint of read.
  void (*spread)(const Samples<P>& samples, const P* rows, int64_t row_stride, P* sums);
  // Gives each sample four numbers: its row's dot product with each corner's pixel.
  void (*corner_dots)(const Samples<P>& samples, Source map, const P* rows, int64_t row_stride,
                      P* dots);
};

// c = a b, or c += a b. The inner dimension is `segments` runs of `depth`. The columns of b come in
// panels of MatrixKernels::panel_width. Rows of b and c may be read up to a vector past their end.
template <class P>
struct MatrixProduct {
  int rows, columns, segments, depth;
  const P* a;
  int64_t a_row, a_segment, a_depth;
  const P* b;
  int64_t b_panel, b_segment, b_depth;
  P* c;
  int64_t c_row;
  bool accumulate;
};

// The same element by element, for depthwise filters. Rows have room for a whole last vector.
template <class P>
struct ElementProduct {
  int rows, columns;
  const P *a, *b;
  P* c;
  int64_t a_row, b_row, c_row;
  bool accumulate;
};

template <class P>
struct MatrixKernels {
  int panel_width;
  void (*multiply)(const MatrixProduct<P>& product);
  void (*multiply_elements)(const ElementProduct<P>& product);
};

template <class P>
struct Microkernels {
  AverageKernels<P> average;
  MaximumKernels<P> maximum;
  ConvertKernels<P> convert;
  SampleKernels<P> sample;
  MatrixKernels<P> matrix;
};

#define TF_ROIOPS_DECLARE_MICROKERNELS(isa)          \
  namespace isa {                                    \
  template <class P>                                 \
  AverageKernels<P> MakeAverageKernels(DType dtype); \
  template <class P>                                 \
  MaximumKernels<P> MakeMaximumKernels(DType dtype); \
  template <class P>                                 \
  ConvertKernels<P> MakeConvertKernels(DType dtype); \
  template <class P>                                 \
  SampleKernels<P> MakeSampleKernels(DType dtype);   \
  template <class P>                                 \
  MatrixKernels<P> MakeMatrixKernels();              \
  }
TF_ROIOPS_DECLARE_MICROKERNELS(baseline)
TF_ROIOPS_DECLARE_MICROKERNELS(avx2)
TF_ROIOPS_DECLARE_MICROKERNELS(avx512)

}  // namespace tf_roiops::cpu
