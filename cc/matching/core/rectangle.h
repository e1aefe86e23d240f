// An upright box. Its IoU is written once, for one box or for a vector of boxes.
#pragma once

#include "cc/core/scalar.h"

namespace tf_roiops::matching {

template <class Real>
struct Rectangle {
  Real left, top, right, bottom, area;

  // A box that is empty, inverted, too large or not finite becomes all zeros, and overlaps nothing.
  static TF_ROIOPS_INLINE Rectangle Read(const Real* row) {
    const Real width = row[2] - row[0], height = row[3] - row[1];
    const bool usable = width > 1e-18f && height > 1e-18f && Max(width, height) <= 1e18f;
    return usable ? Rectangle{row[0], row[1], row[2], row[3], width * height} : Rectangle{};
  }

  // `other` must have an area.
  TF_ROIOPS_INLINE Real IouWith(const Rectangle& other) const {
    const Real width = Length(left, right, other.left, other.right);
    const Real shared = width * Length(top, bottom, other.top, other.bottom);
    return shared / (area + other.area - shared);
  }

 private:
  static TF_ROIOPS_INLINE Real Length(const Real& start, const Real& end, const Real& other_start,
                                      const Real& other_end) {
    const Real length =
        (end < other_end ? end : other_end) - (start > other_start ? start : other_start);
    return length > 0 ? length : Real{};
  }
};

}  // namespace tf_roiops::matching
