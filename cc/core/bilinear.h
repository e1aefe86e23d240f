// Bilinear interpolation, one axis at a time.
#pragma once

#include "cc/core/scalar.h"

namespace tf_roiops {

// A position between two pixels of one axis.
template <class P>
struct Lerp {
  int pixel[2];
  P weight[2];
  // The weights' right-hand derivatives by the position.
  P slope[2];
};

// Holds the position within an axis of `size` > 0 pixels.
template <class P>
TF_ROIOPS_INLINE Lerp<P> LerpClamped(P position, int size) {
  const P last = static_cast<P>(size - 1);
  const P held = Clamp(position, P(0), last);
  const int low = static_cast<int>(held);
  const P fraction = held - static_cast<P>(low);
  const P slope = position >= 0 && position < last ? 1 : 0;
  return {{low, Min(low + 1, size - 1)}, {1 - fraction, fraction}, {-slope, slope}};
}

}  // namespace tf_roiops
