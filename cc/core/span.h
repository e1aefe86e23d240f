// Axes, and runs of pixels, bins or channels along them.
#pragma once

#include "cc/core/scalar.h"

namespace tf_roiops {

// Indexes everything that comes as a (y, x) pair.
enum Axis { kY = 0, kX = 1 };

// The integers in [begin, end).
struct Span {
  int begin, end;

  TF_ROIOPS_INLINE int size() const { return end - begin; }
  TF_ROIOPS_INLINE bool empty() const { return end <= begin; }
  TF_ROIOPS_INLINE bool Contains(int value) const { return value >= begin && value < end; }
  TF_ROIOPS_INLINE Span Within(Span other) const {
    return {Max(begin, other.begin), Min(end, other.end)};
  }
};

// Finds by bisection the first integer of `span` for which `holds` is true, or returns the span's
// end. Once `holds` is true, it must stay true.
template <class Predicate>
TF_ROIOPS_INLINE int FirstWhere(Span span, Predicate holds) {
  while (!span.empty()) {
    const int middle = span.begin + span.size() / 2;
    span = holds(middle) ? Span{span.begin, middle} : Span{middle + 1, span.end};
  }
  return span.begin;
}

}  // namespace tf_roiops
