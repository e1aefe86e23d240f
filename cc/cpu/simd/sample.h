// Bilinear samples of four corners each, and their derivatives.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::cpu {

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

// In both, sample i has the row at rows + i * row_stride.
template <class P>
struct SampleKernels {
  template <InstructionSet>
  static SampleKernels For(DType dtype);

  void (*read)(const Samples<P>& samples, Source map, P* rows, int64_t row_stride);
  // Gives each sample four numbers: its row's dot product with each corner's pixel.
  void (*corner_dots)(const Samples<P>& samples, Source map, const P* rows, int64_t row_stride,
                      P* dots);
};

}  // namespace tf_roiops::cpu
