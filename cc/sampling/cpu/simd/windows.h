// The inner loops of the thin path, with a sample in each lane. ../thin.h walks through them.
#pragma once

#include "cc/core/span.h"
#include "cc/core/stencil.h"
#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::sampling::cpu {

using namespace tf_roiops::cpu;

constexpr int kWindowsInChunk = 256, kSparePixels = 48;

// How many sums a pixel has in the map's gradient. Three channels are padded to four.
TF_ROIOPS_INLINE constexpr int PaddedSums(int depth) { return depth == 3 ? 4 : depth; }

// What all windows of a call share. Axis 0 runs along a row of the map.
template <class P>
struct WindowShape {
  Rule rule;
  int axes, depth, element_bytes;
  // A window has `rows` rows of `taps` pixels. In a volume, the rows come from two slices.
  int taps, rows;
  // Where each row starts, in pixels from the window's first pixel.
  int row_offsets[4];
  // How many pixels ahead of the samples to prefetch the map, or 0.
  int prefetch_ahead;
  AxisFrame<P, int> frame[3];
  // The image's width for dense_image_warp, and otherwise 0. Its positions are (y, x) rather than
  // (x, y), and are offsets from the sample's own pixel.
  int flow_width;
};

// A chunk's part of a tensor, or null.
struct ToPrefetch {
  const void* data;
  int64_t sample_bytes;
};

template <class P>
struct WindowChunk {
  // The position of the chunk's first sample, and the end of the tensor of positions.
  const P *positions, *positions_end;
  int64_t first_query;
  // The image from which to prefetch the windows, or null.
  const void* image;
  bool wants_slopes;
  // The output's gradient, and the result that the chunk will write. The result is prefetched only
  // for samples that are skipped, since the others keep the memory busy with the map.
  ToPrefetch grad, result;
};

// Each array has an entry for each sample of a chunk. The entries that fill up the last stretch's
// last vector are windows that are safe to read, and whose results are thrown away.
template <class P>
struct alignas(64) Windows {
  static constexpr int kPitch = kWindowsInChunk + kWidestVector;

  // The window's first pixel, and that pixel's first element.
  uint32_t pixel[kPitch], element[kPitch];
  // Bit row * taps + column is set if the sample reads that pixel.
  int32_t used[kPitch];
  // A pixel's weight is its column's times its row's.
  P column_weight[4][kPitch], row_weight[4][kPitch];
  // The derivatives of the columns' weights with respect to x, and of the rows' weights with
  // respect to y and to z.
  P column_slope[4][kPitch], row_slope[2][4][kPitch];
  // The output's gradient, as [sample][channel]. The caller fills it.
  P grads[4 * kPitch];
  int count;
  // The stretches of samples that have windows, in order. Each starts at a multiple of the vector's
  // lanes. All other samples are off the map, and only `grads` has entries for them.
  Span stretches[kWindowsInChunk / 2];
  int stretch_count;

  TF_ROIOPS_INLINE bool skips_samples() const {
    return !stretch_count || stretches[0].size() < count;
  }
};

template <class P>
struct WindowKernels {
  template <InstructionSet>
  static WindowKernels For(DType dtype);

  void (*locate)(const WindowShape<P>& shape, const WindowChunk<P>& chunk, Windows<P>& windows);
  // Writes the samples. The output's channels are `channel_stride` apart, or adjacent if that is 0.
  void (*blend)(const WindowShape<P>& shape, const Windows<P>& windows, const void* image,
                void* out, int64_t channel_stride);
  // Writes the gradient of the samples' positions. Needs the slopes and `grads`.
  void (*differentiate)(const WindowShape<P>& shape, const Windows<P>& windows, const void* image,
                        P* position_grad);
  // Returns a range that includes every pixel that is read.
  Span (*reach)(const WindowShape<P>& shape, const Windows<P>& windows);
  // Adds weight * `grads` to the sums of the pixels in the band. It may also write to kSparePixels
  // pixels on either side of the band's sums.
  void (*scatter)(const WindowShape<P>& shape, const Windows<P>& windows, Span band, P* sums);
};

}  // namespace tf_roiops::sampling::cpu
