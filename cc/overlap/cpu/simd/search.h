// The two searches of suppression: for scores in a range, and for kept boxes that may overlap one.
#pragma once

#include "cc/cpu/simd/microkernel.h"

namespace tf_roiops::overlap::cpu {

using namespace tf_roiops::cpu;

// Upright edges that enclose a box, and the area of the box itself.
struct Extent {
  float left, top, right, bottom, area;
};

// The extents of a few kept boxes. A place that is not in use is all zeros.
struct alignas(64) ExtentBlock {
  static constexpr int kPlaces = 16;
  float left[kPlaces], top[kPlaces], right[kPlaces], bottom[kPlaces], area[kPlaces];
  int32_t ranks[kPlaces];
};

template <class P>
struct SearchKernels {
  template <InstructionSet>
  static SearchKernels For(DType dtype);

  // Lists the scores in (above, up_to] and returns their number. With NaN for `above`, the range
  // has no lower end.
  int (*list_scores)(const P* scores, int count, P above, P up_to, int32_t* indices);
  // The largest number in each row, or NaN if it has none.
  void (*row_maxima)(const P* scores, int rows, int columns, P* maxima);
  // Returns a bit for each of the block's first `count` boxes. It is set if that box's IoU with
  // `one` could be above `threshold`, and so for every box whose IoU is.
  uint32_t (*may_suppress)(const ExtentBlock& block, int count, const Extent& one, float threshold);
};

}  // namespace tf_roiops::overlap::cpu
