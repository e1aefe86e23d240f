// A comb is the evenly spaced samples of one bin along one axis. A bin that starts at 1 and is 2
// long, with a sampling ratio of 2, has origin 1, length 2, 2 divisions and a phase of 0.5. So its
// samples lie at 1.5 and 2.5.
#pragma once

#include "cc/core/span.h"

namespace tf_roiops::boxes {

template <class P>
struct Comb {
  P origin, phase, length, divisions;
  int count;
  // The samples that count as on the map. However large the box is, they are never many more than
  // the map's pixels, or than a fixed sampling ratio.
  Span inside;
  // What each sample weighs in an average.
  P weight;

  TF_ROIOPS_INLINE P Position(int sample) const {
    return origin + (static_cast<P>(sample) + phase) * length / divisions;
  }

  // The samples whose positions are in [low, high]. Rounding keeps positions in order, so they are
  // one run.
  TF_ROIOPS_INLINE Span Between(P low, P high) const {
    const P first = Position(0), last = Position(count - 1);
    if (!(Max(first, last) >= low && Min(first, last) <= high)) return {0, 0};
    if (Min(first, last) >= low && Max(first, last) <= high) return {0, count};
    const P sign = length < 0 ? -1 : 1;
    const P from = length < 0 ? -high : low, to = length < 0 ? -low : high;
    return {FirstWhere({0, count}, [&](int p) { return sign * Position(p) >= from; }),
            FirstWhere({0, count}, [&](int p) { return sign * Position(p) > to; })};
  }

  // The samples that a maximum looks at: those on the map, and one on each side to stand for all
  // that are off it.
  TF_ROIOPS_INLINE Span Candidates() const {
    return Span{inside.begin - 1, inside.end + 1}.Within({0, count});
  }

  // Returns samples on the map that include all that touch the given pixels.
  TF_ROIOPS_INLINE Span Near(Span pixels) const {
    // A search pays only among many samples.
    if (inside.size() <= 16) return inside;
    return inside.Within(Between(static_cast<P>(pixels.begin - 1), static_cast<P>(pixels.end)));
  }
};

// RoIAlign's samples for bin `index`, before any test against the map.
template <class P>
TF_ROIOPS_INLINE Comb<P> CentredComb(P start, P bin, int samples, int index) {
  const int count = samples > 0 ? samples : Max(CeilToInt(bin), 0);
  const P divisions = static_cast<P>(Max(count, 1));
  return {
      start + static_cast<P>(index) * bin, P(0.5), bin, divisions, count, {0, 0}, 1 / divisions};
}

}  // namespace tf_roiops::boxes
