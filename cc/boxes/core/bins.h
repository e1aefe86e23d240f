// Where the samples of an upright box lie. Every such op is separable: a bin is a comb of samples
// along y crossed with a comb along x. Ops that take whole pixels have one sample on each.
#pragma once

#include "cc/boxes/core/box.h"
#include "cc/boxes/core/comb.h"
#include "cc/core/bilinear.h"

namespace tf_roiops::boxes {

// As LerpClamped, but never weighs a pixel by 0, which would turn an infinite maximum into NaN.
template <class P>
TF_ROIOPS_INLINE Lerp<P> LerpForMaximum(P position, int size) {
  const Lerp<P> lerp = LerpClamped(position, size);
  if (lerp.weight[1] != 0) return lerp;
  return {{lerp.pixel[0], lerp.pixel[0]}, {P(0.5), P(0.5)}, {0, 0}};
}

// A safety margin. It exceeds the rounding error of a position that is computed from numbers whose
// magnitudes add up to `size`.
template <class P>
TF_ROIOPS_INLINE P SlackFor(P size) {
  return P(0.01) + size * P(1e-6);
}

// The bins that lie at least partly between two places. The places are measured in bins, and may
// come in either order.
template <class P>
TF_ROIOPS_INLINE Span BinsBetween(P from, P to, int bins) {
  const P limit = static_cast<P>(bins);
  return {static_cast<int>(Clamp(Min(from, to), P(0), limit)),
          CeilToInt(Clamp(Max(from, to), P(0), limit))};
}

// The pixels that samples from `low` to `high` can touch. Both must be finite.
template <class P>
TF_ROIOPS_INLINE Span PixelsNear(P low, P high, int size) {
  const P margin = SlackFor(std::fabs(low) + std::fabs(high));
  const P limit = static_cast<P>(size);
  if (size == 0 || high + margin < -1 || low - margin > limit) return {0, 0};
  return {static_cast<int>(Clamp(low - margin, P(0), limit - 1)),
          Min(static_cast<int>(Clamp(high + margin, P(0), limit)) + 2, size)};
}

// One axis of one box.
template <class P>
class BinAxis {
 public:
  TF_ROIOPS_INLINE BinAxis(const BoxProblem& problem, const Box<P>& box, int axis)
      : kind_(problem.kind),
        convention_(problem.convention),
        size_(problem.maps[box.level].size[axis]),
        bins_(problem.bins[axis]),
        samples_(problem.samples[axis]),
        start_(box.start[axis]),
        extent_(box.extent[axis]),
        bin_(extent_ / static_cast<P>(bins_)),
        offset_scale_(problem.offset_scale) {}

  TF_ROIOPS_INLINE int size() const { return size_; }
  TF_ROIOPS_INLINE bool takes_whole_pixels() const {
    return kind_ == BoxKind::kRoiPool || kind_ == BoxKind::kPsRoiPool;
  }
  // Whether its samples lie at most this many pixels apart.
  TF_ROIOPS_INLINE bool HasSamplesWithin(P pixels) const {
    return !samples_ || std::fabs(bin_) <= pixels * samples_;
  }
  // Pixels moved per unit of offset.
  TF_ROIOPS_INLINE P offset_gain() const { return offset_scale_ * extent_; }
  TF_ROIOPS_INLINE P Shift(P offset) const { return offset * offset_scale_ * extent_; }

  // For the ops that take whole pixels.
  TF_ROIOPS_INLINE Span Pixels(int index) const {
    const P from = static_cast<P>(index) * bin_, to = static_cast<P>(index + 1) * bin_;
    const bool pool = kind_ == BoxKind::kRoiPool;
    if (!pool && convention_ == Convention::kMxnet) {
      return {Clamp(FloorToInt(from + start_), 0, size_), Clamp(CeilToInt(to + start_), 0, size_)};
    }
    const int top = static_cast<int>(start_), limit = pool ? size_ : Max(size_ - 1, 0);
    return {Clamp(top + FloorToInt(from), 0, limit), Clamp(top + CeilToInt(to), 0, limit)};
  }

  // `offset` is deformable pooling's, and must be finite.
  TF_ROIOPS_INLINE Comb<P> Bin(int index, P offset = 0) const {
    if (takes_whole_pixels()) {
      const Span pixels = Pixels(index);
      const int count = pixels.size();
      return {static_cast<P>(pixels.begin), 0, 1, 1, count, {0, count}, P(1) / Max(count, 1)};
    }
    Comb<P> comb = CentredComb(start_, bin_, samples_, index);
    if (size_ == 0 || comb.count == 0) return comb;
    if (kind_ != BoxKind::kDeformPsRoiPool) {
      comb.inside = comb.Between(-1, static_cast<P>(size_));
      return comb;
    }
    comb.phase = 0;
    return Moved(comb, offset);
  }

  // For deformable pooling: moves a comb from Bin(index) by its offset.
  TF_ROIOPS_INLINE Comb<P> Moved(Comb<P> comb, P offset) const {
    if (size_ == 0) return comb;
    comb.origin += Shift(offset);
    comb.inside = comb.Between(P(-0.5), static_cast<P>(size_) - P(0.5));
    comb.weight = P(1) / Max(comb.inside.size(), 1);
    return comb;
  }

  // Returns a range that includes every pixel that the bins touch, when they are moved by any
  // offset between the two given. Both must be finite.
  TF_ROIOPS_INLINE Span Reach(Span bins, P offset, P other_offset) const {
    if (takes_whole_pixels()) return {Pixels(bins.begin).begin, Pixels(bins.end - 1).end};
    const P from = start_ + static_cast<P>(bins.begin) * bin_;
    const P to = start_ + static_cast<P>(bins.end) * bin_;
    const P far = 4 * kMaxSide;
    const P shift = Clamp(Shift(offset), -far, far), other = Clamp(Shift(other_offset), -far, far);
    // The margin follows the magnitudes of start and extent: they may cancel, but their errors do
    // not.
    const P slack = SlackFor(std::fabs(start_) + std::fabs(extent_));
    return PixelsNear(Min(from, to) + Min(shift, other) - slack,
                      Max(from, to) + Max(shift, other) + slack, size_);
  }

  // Whether a bin, moved by a finite offset, may touch some pixels.
  TF_ROIOPS_INLINE bool MayTouch(int bin, P offset, Span pixels) const {
    return !Reach({bin, bin + 1}, offset, offset).Within(pixels).empty();
  }

  // Returns a range that includes every bin that touches the given pixels. It ignores offsets.
  TF_ROIOPS_INLINE Span BinsNear(Span pixels) const {
    const P slack = SlackFor(std::fabs(start_) + std::fabs(extent_) + size_);
    if (std::fabs(extent_) < 1) return {0, bins_};
    const P from = (static_cast<P>(pixels.begin - 1) - slack - start_) / bin_;
    const P to = (static_cast<P>(pixels.end) + slack - start_) / bin_;
    return BinsBetween(from, to, bins_);
  }

 private:
  BoxKind kind_;
  Convention convention_;
  int size_, bins_, samples_;
  P start_, extent_, bin_, offset_scale_;
};

}  // namespace tf_roiops::boxes
