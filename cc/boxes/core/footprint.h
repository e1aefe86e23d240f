// The part of its map that a box can touch, which tells a backward pass where to look.
#pragma once

#include "cc/boxes/core/offsets.h"
#include "cc/boxes/core/rotated_bins.h"

namespace tf_roiops::boxes {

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

}  // namespace tf_roiops::boxes
