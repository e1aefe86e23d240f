// An upright box, with the same few functions as a rotated one, so that suppression takes either.
#pragma once

#include "cc/overlap/core/box.h"

namespace tf_roiops::overlap {

// A box that is empty, too large or not finite is stored as all zeros.
template <class P>
struct alignas(16) UprightBox {
  P left, top, right, bottom;

  static constexpr int kColumns = 4;
  static TF_ROIOPS_INLINE UprightBox Read(const P* row, Angles) {
    const P width = row[2] - row[0], height = row[3] - row[1];
    const bool usable = width >= kShortestSide && height >= kShortestSide &&
                        Max(width, height) <= kLargestCoordinate &&
                        Max(Magnitude(row[0]), Magnitude(row[1])) <= kLargestCoordinate;
    return usable ? UprightBox{row[0], row[1], row[2], row[3]} : UprightBox{};
  }
  TF_ROIOPS_INLINE P area() const { return (right - left) * (bottom - top); }
};

template <class P>
TF_ROIOPS_INLINE Bounds<float> BoundsOf(const UprightBox<P>& box) {
  if (box.left == box.right) return {0, 0, -INFINITY, -INFINITY};
  const float x = (box.left + box.right) / 2, reach_x = (box.right - box.left) / 2;
  const float y = (box.top + box.bottom) / 2, reach_y = (box.bottom - box.top) / 2;
  const float margin = RoundingMargin(x, y, reach_x, reach_y);
  return {x, y, reach_x + margin, reach_y + margin};
}

template <class P>
TF_ROIOPS_INLINE P IouOf(const UprightBox<P>& first, const UprightBox<P>& second) {
  const P width = Min(first.right, second.right) - Max(first.left, second.left);
  const P height = Min(first.bottom, second.bottom) - Max(first.top, second.top);
  if (width <= 0 || height <= 0) return 0;
  return Min<P>(width * height / (first.area() + second.area() - width * height), 1);
}

}  // namespace tf_roiops::overlap
