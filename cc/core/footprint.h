// The part of its map that a box can touch, which tells a backward pass where to look.
#pragma once

#include "cc/core/rotated_bins.h"

namespace tf_roiops {

struct Window {
  Span span[2];

  TF_ROIOPS_INLINE bool empty() const { return span[kY].empty() || span[kX].empty(); }
  TF_ROIOPS_INLINE int64_t area() const {
    return empty() ? 0 : int64_t{span[kY].size()} * span[kX].size();
  }
  TF_ROIOPS_INLINE Window Within(const Window& other) const {
    return {{span[kY].Within(other.span[kY]), span[kX].Within(other.span[kX])}};
  }
};

// The ends of a box's finite offsets along an axis, 0 included.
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

template <class P>
TF_ROIOPS_INLINE Span FootprintAlong(const BoxProblem& problem, const Box<P>& box,
                                     OffsetRange<P> offsets, int axis) {
  if (problem.kind == BoxKind::kRoiAlignRotated) {
    return RotatedBins<P>(problem, box).Reach(axis, {0, problem.bins[kY]}, {0, problem.bins[kX]});
  }
  return BinAxis<P>(problem, box, axis).Reach({0, problem.bins[axis]}, offsets.least, offsets.most);
}

// Empty for padding and for a bad box.
template <class P>
TF_ROIOPS_INLINE Window FootprintOf(const BoxProblem& problem, const Box<P>& box, int index) {
  if (!box.good()) return {};
  return {{FootprintAlong(problem, box, {problem, index, kY}, kY),
           FootprintAlong(problem, box, {problem, index, kX}, kX)}};
}

}  // namespace tf_roiops
