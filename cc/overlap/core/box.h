// A rotated box, and the upright bounds by which most pairs are rejected.
#pragma once

#include <math.h>

#include "cc/core/scalar.h"

namespace tf_roiops::overlap {

// A row is (cx, cy, w, h, angle).
constexpr int kBoxWidth = 5;
// Between these, an area neither overflows nor underflows in float32.
constexpr float kShortestSide = 1e-18f, kLargestCoordinate = 1e18f;

struct Angles {
  bool clockwise, degrees;

  // The rotation from the x axis towards the y axis, in radians, that an angle of 1 stands for.
  TF_ROIOPS_INLINE double unit() const { return (clockwise ? 1 : -1) * (degrees ? M_PI / 180 : 1); }
};

// A box that is empty, or too far from the origin, has sides of 0. A box that is not finite, or is
// too large, is all NaN.
template <class P>
struct alignas(16) Box {
  P x, y, half_width, half_height;
  // Doubles, since the overlap of two slivers hangs on the difference of their angles.
  double cosine, sine;

  static constexpr int kColumns = kBoxWidth;
  static TF_ROIOPS_INLINE Box Read(const P* row, Angles angles);
  TF_ROIOPS_INLINE bool is_nan() const { return x != x; }
  TF_ROIOPS_INLINE P area() const { return 4 * half_width * half_height; }
};

template <class P>
TF_ROIOPS_INLINE Box<P> Box<P>::Read(const P* row, Angles angles) {
  bool in_range = IsFinite(row[4]), is_far = false;
  TF_ROIOPS_UNROLL
  for (int i = 0; i < 2; ++i) {
    in_range &= IsFinite(row[i]) && Max(row[i + 2], -row[i + 2]) <= kLargestCoordinate;
    is_far |= Max(row[i], -row[i]) > kLargestCoordinate;
  }
  if (!in_range) return {NAN, NAN, NAN, NAN, NAN, NAN};
  if (is_far) return {0, 0, 0, 0, 1, 0};
  if (Min(row[2], row[3]) < kShortestSide) return {row[0], row[1], 0, 0, 1, 0};

  // Whole quarter turns are taken out first, so that 90 degrees is exact.
  double angle = angles.clockwise ? row[4] : -row[4];
  int quarters = 0;
  if (angles.degrees) angle = remquo(angle, 90.0, &quarters) * (M_PI / 180);
  double cosine, sine;
  sincos(angle, &sine, &cosine);
  const double sign = quarters & 2 ? -1 : 1;
  return {row[0],
          row[1],
          row[2] / 2,
          row[3] / 2,
          sign * (quarters & 1 ? -sine : cosine),
          sign * (quarters & 1 ? cosine : sine)};
}

// The centre, and how far the box reaches from it. F is float, or a vector of them.
template <class F>
struct alignas(sizeof(F) < 16 ? 16 : sizeof(F)) Bounds {
  F x, y, reach_x, reach_y;
};

// A margin that exceeds the rounding error of bounds worked out from these numbers in float32.
TF_ROIOPS_INLINE float RoundingMargin(float x, float y, float half_width, float half_height) {
  return (fabsf(x) + fabsf(y) + half_width + half_height) * 1e-6f;
}

template <class P>
TF_ROIOPS_INLINE Bounds<float> BoundsOf(const Box<P>& box) {
  if (box.half_width == 0) return {0, 0, -INFINITY, -INFINITY};
  const float cosine = fabs(box.cosine), sine = fabs(box.sine), x = box.x, y = box.y;
  const float width = box.half_width, height = box.half_height;
  const float margin = RoundingMargin(x, y, width, height);
  return {x, y, width * cosine + height * sine + margin, width * sine + height * cosine + margin};
}

template <class Real>
TF_ROIOPS_INLINE Real Magnitude(Real value) {
  return Max(value, -value);
}

// Whether the bounds are disjoint. It is false for a NaN box, so that its pairs are measured and
// give NaN.
template <class F>
TF_ROIOPS_INLINE auto AreApart(const Bounds<float>& one, const Bounds<F>& other) {
  const F gap_x = Magnitude(other.x - one.x) - (other.reach_x + one.reach_x);
  const F gap_y = Magnitude(other.y - one.y) - (other.reach_y + one.reach_y);
  return Max(gap_x, gap_y) > 0;
}

}  // namespace tf_roiops::overlap
