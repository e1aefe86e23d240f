// Where the samples of a rotated box lie. They are combs along the box's own axes, measured from
// its centre, and are then rotated onto the map. `v` runs along the box's height and `u` along its
// width.
#pragma once

#include "cc/boxes/core/bins.h"

namespace tf_roiops::boxes {

template <class P>
class RotatedBins {
 public:
  TF_ROIOPS_INLINE RotatedBins(const BoxProblem& problem, const Box<P>& box) : box_(box) {
    for (int axis = 0; axis < 2; ++axis) {
      size_[axis] = problem.maps[box.level].size[axis];
      bins_[axis] = problem.bins[axis];
      samples_[axis] = problem.samples[axis];
      bin_[axis] = box.extent[axis] / static_cast<P>(bins_[axis]);
    }
  }

  // The comb of a bin along one of the box's axes. Its `inside` leaves out samples that are far
  // from the given rows and columns of the map.
  TF_ROIOPS_INLINE Comb<P> BinNear(int axis, int index, Span rows, Span columns) const {
    Comb<P> comb = CentredComb(-box_.extent[axis] / 2, bin_[axis], samples_[axis], index);
    P low, high;
    Project(axis, rows, columns, low, high);
    if (comb.count && !rows.empty() && !columns.empty()) comb.inside = comb.Between(low, high);
    return comb;
  }
  TF_ROIOPS_INLINE Comb<P> Bin(int axis, int index) const {
    return BinNear(axis, index, {0, size_[kY]}, {0, size_[kX]});
  }

  // Calls visit(y, x) with the Lerps of samples on the map, row by row. It may skip samples that do
  // not touch the pixels `ys` by `xs`.
  template <class Visit>
  TF_ROIOPS_INLINE void ForEachSample(const Comb<P>& rows, const Comb<P>& columns, Span ys, Span xs,
                                      Visit visit) const {
    for (int p = rows.inside.begin; p < rows.inside.end; ++p) {
      const P v = rows.Position(p);
      Span samples = columns.inside;
      // A long row of samples may cross those pixels at a slant, so most of it can be skipped.
      if (samples.size() > 32) {
        samples =
            samples.Within(Crossing(columns, box_.start[kY] + v * box_.cosine, -box_.sine, ys))
                .Within(Crossing(columns, box_.start[kX] + v * box_.sine, box_.cosine, xs));
      }
      for (int q = samples.begin; q < samples.end; ++q) {
        const P u = columns.Position(q);
        const P y = box_.start[kY] + v * box_.cosine - u * box_.sine;
        const P x = box_.start[kX] + v * box_.sine + u * box_.cosine;
        if (y < -1 || y > static_cast<P>(size_[kY]) || x < -1 || x > static_cast<P>(size_[kX])) {
          continue;
        }
        visit(LerpClamped(y, size_[kY]), LerpClamped(x, size_[kX]));
      }
    }
  }

  // Returns a range, along an axis of the map, that includes every pixel that a block of bins
  // touches.
  TF_ROIOPS_INLINE Span Reach(int axis, Span rows, Span columns) const {
    const P v = Middle(kY, rows), half_v = std::fabs(bin_[kY]) * rows.size() / 2;
    const P u = Middle(kX, columns), half_u = std::fabs(bin_[kX]) * columns.size() / 2;
    const P along_v = axis == kY ? box_.cosine : box_.sine;
    const P along_u = axis == kY ? -box_.sine : box_.cosine;
    const P middle = box_.start[axis] + v * along_v + u * along_u;
    const P half = half_v * std::fabs(along_v) + half_u * std::fabs(along_u) + Slack();
    return PixelsNear(middle - half, middle + half, size_[axis]);
  }

  // Returns a range, along one of the box's axes, that includes every bin that touches a block of
  // pixels.
  TF_ROIOPS_INLINE Span BinsNear(int axis, Span rows, Span columns) const {
    if (std::fabs(box_.extent[axis]) < 1) return {0, bins_[axis]};
    P low, high;
    Project(axis, rows, columns, low, high);
    const P from = (low + box_.extent[axis] / 2) / bin_[axis];
    const P to = (high + box_.extent[axis] / 2) / bin_[axis];
    return BinsBetween(from, to, bins_[axis]);
  }

 private:
  // Bounds, along one of the box's axes, on the samples that touch a block of pixels.
  TF_ROIOPS_INLINE void Project(int axis, Span rows, Span columns, P& low, P& high) const {
    const P y = static_cast<P>(rows.begin + rows.end - 1) / 2 - box_.start[kY];
    const P x = static_cast<P>(columns.begin + columns.end - 1) / 2 - box_.start[kX];
    const P along_y = axis == kY ? box_.cosine : -box_.sine;
    const P along_x = axis == kY ? box_.sine : box_.cosine;
    const P half = static_cast<P>(rows.size() + 1) / 2 * std::fabs(along_y) +
                   static_cast<P>(columns.size() + 1) / 2 * std::fabs(along_x) + Slack();
    low = y * along_y + x * along_x - half;
    high = y * along_y + x * along_x + half;
  }

  // Returns a range that includes every sample u for which origin + u * slope touches the given
  // pixels.
  TF_ROIOPS_INLINE Span Crossing(const Comb<P>& comb, P origin, P slope, Span pixels) const {
    if (std::fabs(slope) < P(1e-9)) return comb.inside;
    const P from = (static_cast<P>(pixels.begin - 1) - Slack() - origin) / slope;
    const P to = (static_cast<P>(pixels.end) + Slack() - origin) / slope;
    return comb.Between(Min(from, to), Max(from, to));
  }

  TF_ROIOPS_INLINE P Middle(int axis, Span bins) const {
    return static_cast<P>(bins.begin + bins.end - bins_[axis]) * bin_[axis] / 2;
  }

  TF_ROIOPS_INLINE P Slack() const {
    return SlackFor(std::fabs(box_.start[kY]) + std::fabs(box_.start[kX]) +
                    std::fabs(box_.extent[kY]) + std::fabs(box_.extent[kX]));
  }

  Box<P> box_;
  int size_[2], bins_[2], samples_[2];
  P bin_[2];
};

}  // namespace tf_roiops::boxes
