// Lists of taps: the sparse matrix that resizes one axis, and the one for a band of rows.
#pragma once

#include <vector>

#include "cc/resizing/core/problem.h"
#include "cc/resizing/cpu/simd/blend.h"

namespace tf_roiops::resizing::cpu {

// No tap has a weight of 0, so a NaN reaches only the outputs that depend on it.
template <class P>
struct TapLists {
  // The first entry only marks where the taps begin.
  std::vector<Sum> sums{{0, 0}};
  std::vector<Tap<P>> taps;

  int count() const { return sums.size() - 1; }
  void EndSum(int index) { sums.push_back({index, int64_t(taps.size())}); }
  const Tap<P>* begin(int sum) const { return taps.data() + sums[sum].end; }
  const Tap<P>* end(int sum) const { return begin(sum + 1); }
};

template <class P>
struct AxisTaps : TapLists<P> {
  // With `transposed`, it leads from the outputs of `rule` to its inputs, as a gradient does.
  AxisTaps(const AxisRule<P>& rule, bool transposed);

  // From the lowest to the highest pixel that these outputs read.
  Span Read(Span outputs) const;

  // The pixels that any tap reads, in order. Shrinking without antialias skips many.
  std::vector<int> used;
  // For each pixel, how many of `used` lie before it. It has one more entry, for the end.
  std::vector<int> used_before;
};

// A box of output rows: some images, and within each a range of depths and one of heights.
struct RowBox {
  int images;
  Span along[2];

  bool operator==(const RowBox& other) const;
};

// The taps that make a box of rows from whole rows. A row's number counts from the box's first
// image, over images, depth and height.
template <class P>
struct RowTaps : TapLists<P> {
  // With `compact`, a tap's index is a place in `rows`, and otherwise it is a row's number.
  void Build(const Problem<P>& problem, const AxisTaps<P>* axes, const RowBox& box, bool compact);

  // With `compact`, the numbers of the rows that are read, and otherwise of those that are written.
  std::vector<int> rows;
};

}  // namespace tf_roiops::resizing::cpu
