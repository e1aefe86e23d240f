// Geometry that has no branches is written once, as a template on `Lanes`. With OneLane it works on
// a single number, as a GPU thread does. With AllLanes (cpu/simd/lanes.h) it works on a vector.
#pragma once

#include <math.h>

#include "cc/core/scalar.h"

namespace tf_roiops {

template <class P>
struct OneLane {
  using Scalar = P;
  using Real = P;
  using Int = int32_t;

  static TF_ROIOPS_INLINE Real All(P value) { return value; }
  static TF_ROIOPS_INLINE Int ToInt(Real whole) { return static_cast<Int>(whole); }
  static TF_ROIOPS_INLINE Real ToReal(Int whole) { return static_cast<Real>(whole); }
  // NaN becomes `high`.
  static TF_ROIOPS_INLINE Real Clamped(Real value, Real low, Real high) {
    return Max(Min(high, value), low);
  }
  static TF_ROIOPS_INLINE Real RoundToEven(Real value) { return rint(value); }
  static TF_ROIOPS_INLINE Real Floor(Real value) { return floor(value); }
};

}  // namespace tf_roiops
