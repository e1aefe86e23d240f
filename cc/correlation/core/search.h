// Which pixels are compared. Along each axis a pixel takes a number of steps, and each step leads
// to its partner in the other map. With a radius of (2, 1) and a dilation of 3, pixel 4 has
//
//   step      0   1   2   3
//   partner  -2   1   4   7
//
// A pair whose partner is off the map does not exist: its output is 0 and its gradient is not read.
// No kernel multiplies by a padding of zeros, which would turn an infinity into NaN.
#pragma once

#include "cc/core/span.h"

namespace tf_roiops::correlation {

struct Search {
  // `before` of the steps lead backwards. The dilation is at most the size.
  int size, steps, before, dilation;

  TF_ROIOPS_INLINE int Partner(int pixel, int step) const {
    return pixel + (step - before) * dilation;
  }
  TF_ROIOPS_INLINE bool OnMap(int pixel) const { return pixel >= 0 && pixel < size; }

  // The steps that keep some pixel of a run on the map. The run is on the map itself.
  TF_ROIOPS_INLINE Span StepsOnMap(Span pixels) const {
    return {Max(before - (pixels.end - 1) / dilation, 0),
            Min(before + (size - 1 - pixels.begin) / dilation + 1, steps)};
  }
  TF_ROIOPS_INLINE Span StepsOnMap(int pixel) const { return StepsOnMap({pixel, pixel + 1}); }

  // The search from the partners back to their pixels. Its steps come in the opposite order.
  TF_ROIOPS_INLINE Search Reversed() const { return {size, steps, steps - 1 - before, dilation}; }

  // Pixels that lie a dilation apart share their partners, so kernels take them in blocks of
  // `length`. A block near the end of the axis has fewer pixels, or none.
  struct Block {
    int first, count;
  };
  TF_ROIOPS_INLINE int BlocksInPhase(int length) const {
    return (size + length * dilation - 1) / (length * dilation);
  }
  TF_ROIOPS_INLINE int Blocks(int length) const { return dilation * BlocksInPhase(length); }
  // The blocks that continue each other have consecutive indices.
  TF_ROIOPS_INLINE Block BlockAt(int index, int length) const {
    const int in_phase = BlocksInPhase(length);
    const int first = index / in_phase + index % in_phase * length * dilation;
    return {first, Clamp((size - first + dilation - 1) / dilation, 0, length)};
  }

  // A block's pixel p meets partner s of its first pixel at step s - p. This gives the s that are
  // on the map, for a block that has pixels.
  TF_ROIOPS_INLINE Span SharedPartners(Block block) const {
    return Search{size, steps + block.count - 1, before, dilation}.StepsOnMap(block.first);
  }
};

}  // namespace tf_roiops::correlation
