// The loops for maps of up to four channels. See ../thin.h.
#pragma once

#include "cc/core/span.h"
#include "cc/core/stencil.h"
#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::sampling::cpu {

using namespace tf_roiops::cpu;

constexpr int kWindowsInChunk = 256, kSpareSums = 48;

// The elements of one pixel in the sums of the map's gradient.
TF_ROIOPS_INLINE constexpr int PaddedSums(int depth) { return depth == 3 ? 4 : depth; }

// What all windows of a call share. Axis 0 runs along a row of the map.
template <class P>
struct WindowShape {
  Rule rule;
  int axes, depth, element_bytes;
  // A window has `rows` rows of `taps` pixels. In a volume, the rows of two slices.
  int taps, rows;
  // In pixels from the window's first.
  int row_offsets[4];
  // How far ahead of a smooth warp its map is fetched, in pixels.
  int lead;
  AxisFrame<P, int> frame[3];
  // Not 0 for a flow, whose positions are (y, x) and move with their sample's own row and column.
  int flow_width;
};

template <class P>
struct WindowChunk {
  // Those of the first sample, and the end of their tensor.
  const P *positions, *positions_end;
  int64_t first_site;
  // The image to fetch the windows from, or null.
  const void* image;
  bool wants_slopes;
  // The first sample's part of the output or of its gradient, which is fetched too.
  const void* rows;
  int row_bytes;
};

// One entry for each sample of a chunk. Entries past the count are valid windows of no use.
template <class P>
struct alignas(64) Windows {
  static constexpr int kPitch = kWindowsInChunk + kWidestVector;

  // The window's first pixel, and that pixel's first element.
  uint32_t pixel[kPitch], element[kPitch];
  // Bit row * taps + column is set if the sample reads that pixel.
  int32_t used[kPitch];
  // A pixel's weight is its column's times its row's.
  P column_weight[4][kPitch], row_weight[4][kPitch];
  // Their derivatives by coordinate 0, and by each of the others.
  P column_slope[4][kPitch], row_slope[2][4][kPitch];
  // The output's gradient, in the output's order. The caller fills it.
  P grads[4 * kPitch];
  int count;
};

template <class P>
struct WindowKernels {
  template <InstructionSet>
  static WindowKernels For(DType dtype);

  void (*locate)(const WindowShape<P>& shape, const WindowChunk<P>& chunk, Windows<P>& windows);
  // The output's channels are `channel_stride` apart, or last if that is 0.
  void (*blend)(const WindowShape<P>& shape, const Windows<P>& windows, const void* image,
                void* out, int64_t channel_stride);
  void (*differentiate)(const WindowShape<P>& shape, const Windows<P>& windows, const void* image,
                        P* of_positions);
  // At least the pixels that are read.
  Span (*reach)(const WindowShape<P>& shape, const Windows<P>& windows);
  // Adds to the sums of a band of pixels, and may write to kSpareSums more pixels on either side.
  void (*spread)(const WindowShape<P>& shape, const Windows<P>& windows, Span band, P* sums);
};

}  // namespace tf_roiops::sampling::cpu
