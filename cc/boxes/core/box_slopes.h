// How RoIAlign's samples move with their box, for box_gradients.
#pragma once

#include "cc/boxes/core/rotated_bins.h"

namespace tf_roiops::boxes {

// A box's slopes are derivatives with respect to its start (y, x), its extent (y, x) and its angle,
// all in the units of its map.
constexpr int kBoxSlopes = 5;

template <class P>
struct MovingSample {
  bool on_map;
  Lerp<P> y, x;
  // How far along each of the box's axes it lies, as a share of the extent.
  P share[2];

  TF_ROIOPS_INLINE P Weight(int corner) const {
    return y.weight[corner / 2] * x.weight[corner % 2];
  }
};

// One bin of a good box.
template <class P>
class MovingBin {
 public:
  TF_ROIOPS_INLINE MovingBin(const BoxProblem& problem, const Box<P>& box, int i, int j)
      : box_(box), rotated_(problem.kind == BoxKind::kRoiAlignRotated) {
    TF_ROIOPS_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const int bin = axis == kY ? i : j;
      combs_[axis] = rotated_ ? RotatedBins<P>(problem, box).Bin(axis, bin)
                              : BinAxis<P>(problem, box, axis).Bin(bin);
      size_[axis] = problem.maps[box.level].size[axis];
      step_[axis] = 1 / (problem.bins[axis] * combs_[axis].divisions);
      first_[axis] = P(bin) / problem.bins[axis] + step_[axis] / 2 - (rotated_ ? P(0.5) : 0);
    }
  }

  TF_ROIOPS_INLINE P weight() const { return combs_[kY].weight * combs_[kX].weight; }
  // The samples that may be on the map or, for a maximum, that may win.
  TF_ROIOPS_INLINE Span Samples(int axis, bool maximum) const {
    return maximum ? combs_[axis].Candidates() : combs_[axis].inside;
  }

  // Sample (p, q) of the bin. With `candidate`, it has the weights that the forward pass of a
  // maximum gives it, and its slopes must not be used.
  TF_ROIOPS_INLINE MovingSample<P> At(int p, int q, bool candidate = false) const {
    P y = combs_[kY].Position(p), x = combs_[kX].Position(q);
    if (rotated_) {
      const P v = y, u = x;
      y = box_.start[kY] + v * box_.cosine - u * box_.sine;
      x = box_.start[kX] + v * box_.sine + u * box_.cosine;
    }
    if (!size_[kY] || !size_[kX] || y < -1 || y > size_[kY] || x < -1 || x > size_[kX]) return {};
    return {true,
            candidate ? LerpForMaximum(y, size_[kY]) : LerpClamped(y, size_[kY]),
            candidate ? LerpForMaximum(x, size_[kX]) : LerpClamped(x, size_[kX]),
            {first_[kY] + p * step_[kY], first_[kX] + q * step_[kX]}};
  }

  // `dots` are the gradient's products with the sample's four corners.
  TF_ROIOPS_INLINE void AddSlopes(const MovingSample<P>& at, const P* dots, P* slopes) const {
    const P by_y = at.y.slope[1] *
                   (at.x.weight[0] * (dots[2] - dots[0]) + at.x.weight[1] * (dots[3] - dots[1]));
    const P by_x = at.x.slope[1] *
                   (at.y.weight[0] * (dots[1] - dots[0]) + at.y.weight[1] * (dots[3] - dots[2]));
    const P by_v = rotated_ ? by_y * box_.cosine + by_x * box_.sine : by_y;
    const P by_u = rotated_ ? by_x * box_.cosine - by_y * box_.sine : by_x;
    slopes[0] += by_y;
    slopes[1] += by_x;
    slopes[2] += by_v * at.share[kY];
    slopes[3] += by_u * at.share[kX];
    slopes[4] += by_u * at.share[kY] * box_.extent[kY] - by_v * at.share[kX] * box_.extent[kX];
  }

 private:
  Box<P> box_;
  bool rotated_;
  Comb<P> combs_[2];
  int size_[2];
  P first_[2], step_[2];
};

// Writes a box's row of the gradient: zeros for padding, and NaN for a bad box.
template <class P>
TF_ROIOPS_INLINE void WriteBoxGradient(const BoxProblem& problem, const Box<P>& box, int index,
                                       const P* slopes, P* gradient) {
  P* row = gradient + int64_t{index} * problem.columns;
  for (int column = 0; column < problem.columns; ++column) row[column] = box.bad() ? NAN : 0;
  if (!box.good()) return;
  row += problem.index_column;
  const bool rotated = problem.kind == BoxKind::kRoiAlignRotated;
  const P *given = CoordinatesOf<P>(problem, index), scale = problem.scales[box.level];
  TF_ROIOPS_UNROLL
  for (int axis = 0; axis < 2; ++axis) {
    const int first = axis == kY, second = first + 2;
    const P extent = given[second] * scale - (rotated ? 0 : given[first] * scale);
    const P by_extent = problem.aligned || extent >= 1 ? slopes[2 + axis] : 0;
    row[first] = scale * (slopes[axis] - (rotated ? 0 : by_extent));
    row[second] = scale * by_extent;
  }
  if (rotated) row[4] = static_cast<P>(slopes[4] * problem.angle_scale);
}

}  // namespace tf_roiops::boxes
