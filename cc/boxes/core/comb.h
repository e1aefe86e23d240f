// The evenly spaced samples of one bin along one axis.
#pragma once

#include "cc/core/span.h"

namespace tf_roiops::boxes {

template <class P>
struct Comb {
  P origin, phase, length, divisions;
  int count;
  // The samples that count as being on the map. Never many more than it has pixels, or than a
  // fixed ratio, however large the box is.
  Span inside;
  // What each sample weighs in an average.
  P weight;

  TF_ROIOPS_INLINE P Position(int sample) const {
    return origin + (static_cast<P>(sample) + phase) * length / divisions;
  }

  // The samples in [low, high]. Rounding keeps positions in order, so they are one run.
  TF_ROIOPS_INLINE Span Between(P low, P high) const {
    const P first = Position(0), last = Position(count - 1);
    if (!(Max(first, last) >= low && Min(first, last) <= high)) return {0, 0};
    if (Min(first, last) >= low && Max(first, last) <= high) return {0, count};
    const P sign = length < 0 ? -1 : 1;
    const P from = length < 0 ? -high : low, to = length < 0 ? -low : high;
    return {FirstWhere({0, count}, [&](int p) { return sign * Position(p) >= from; }),
            FirstWhere({0, count}, [&](int p) { return sign * Position(p) > to; })};
  }

  // The samples that a maximum looks at: those inside, and one on each side for those that are not.
  TF_ROIOPS_INLINE Span Candidates() const {
    return Span{inside.begin - 1, inside.end + 1}.Within({0, count});
  }

  // At least those of the samples inside that touch some pixels.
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
