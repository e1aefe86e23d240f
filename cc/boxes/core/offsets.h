// Reads deformable pooling's offsets.
#pragma once

#include "cc/boxes/core/problem.h"

namespace tf_roiops::boxes {

// Where the (x, y) offset of a bin and class lies among the offsets.
TF_ROIOPS_INLINE int64_t OffsetIndex(const BoxProblem& problem, int box, int i, int j,
                                     int class_index) {
  const int part = i * problem.parts[kY] / problem.bins[kY] * problem.parts[kX] +
                   j * problem.parts[kX] / problem.bins[kX];
  return box * problem.offsets_per_box() + (int64_t{part} * problem.classes + class_index) * 2;
}

// Reads the (x, y) offset at an OffsetIndex, and says whether it is finite.
template <class P>
TF_ROIOPS_INLINE bool ReadOffset(const BoxProblem& problem, int64_t index, P* offset) {
  offset[0] = static_cast<const P*>(problem.offsets)[index];
  offset[1] = static_cast<const P*>(problem.offsets)[index + 1];
  return IsFinite(offset[0]) && IsFinite(offset[1]);
}

// The least and the greatest of 0 and a box's finite offsets along one axis.
template <class P>
struct OffsetRange {
  P least = 0, most = 0;

  TF_ROIOPS_INLINE OffsetRange(const BoxProblem& problem, int index, int axis) {
    if (!problem.offsets) return;
    const P* offsets = static_cast<const P*>(problem.offsets) + index * problem.offsets_per_box();
    for (int64_t i = axis == kY; i < problem.offsets_per_box(); i += 2) {
      if (!IsFinite(offsets[i])) continue;
      least = Min(least, offsets[i]);
      most = Max(most, offsets[i]);
    }
  }
};

}  // namespace tf_roiops::boxes
