// Bilinear interpolation for the box ops, one axis at a time. The other ops use stencil.h.
#pragma once

#include "cc/core/scalar.h"

namespace tf_roiops {

// A position between two pixels of one axis.
template <class P>
struct Lerp {
  int pixel[2];
  P weight[2];
  // The weights' derivatives with respect to the position. Exactly on a pixel, they are those to
  // its right.
  P slope[2];
};

// Clamps the position to an axis of `size` pixels. The size must be positive.
template <class P>
TF_ROIOPS_INLINE Lerp<P> LerpClamped(P position, int size) {
  const P last = static_cast<P>(size - 1);
  const P clamped = Clamp(position, P(0), last);
  const int low = static_cast<int>(clamped);
  const P fraction = clamped - static_cast<P>(low);
  const P slope = position >= 0 && position < last ? 1 : 0;
  return {{low, Min(low + 1, size - 1)}, {1 - fraction, fraction}, {-slope, slope}};
}

}  // namespace tf_roiops
