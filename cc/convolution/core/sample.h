// Where one tap of a deformable convolution samples the map.
#pragma once

#include "cc/convolution/core/problem.h"
#include "cc/core/one_lane.h"

namespace tf_roiops::convolution {

// A pixel of the output: its number in the whole batch, and where it lies.
struct Location {
  int64_t index;
  int image, row, column;

  TF_ROIOPS_INLINE static Location At(const ConvProblem& problem, int64_t index) {
    const int64_t row = index / problem.out_size[kX];
    return {index, static_cast<int>(row / problem.out_size[kY]),
            static_cast<int>(row % problem.out_size[kY]),
            static_cast<int>(index % problem.out_size[kX])};
  }

  // Moves to the next location.
  TF_ROIOPS_INLINE void Advance(const ConvProblem& problem) {
    ++index;
    if (++column < problem.out_size[kX]) return;
    column = 0;
    if (++row < problem.out_size[kY]) return;
    row = 0;
    ++image;
  }
};

// One sample, or a vector of them. Its four corners are numbered in row-major order. A corner that
// is off the map reads zeros, and the weights are NaN if an offset is not finite.
template <class Lanes>
class TapSample {
 public:
  using Real = typename Lanes::Real;
  using Int = typename Lanes::Int;

  // Each array is (y, x). `unmoved` is the pixel that an ordinary convolution would read.
  TF_ROIOPS_INLINE TapSample(Border border, const int* size, const Int* unmoved, const Real* offset,
                             Real mask) {
    TF_ROIOPS_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const AxisFrame<Real, Int> frame{Real{}, Lanes::All(1), Lanes::ToReal(unmoved[axis]),
                                       Lanes::All(size[axis]), Int{} + 1};
      along_[axis].Locate({Interpolation::kLinear, border, false}, frame, offset[axis]);
    }
    // A sample that misses the map is 0, even if its mask is not finite.
    mask_ = Lanes::ToReal((Row(0) & Row(3)) | (Column(0) & Column(3))) < 0 ? Real{} : mask;
  }

  // A corner's row and column in the map. Each is negative if it is off the map.
  TF_ROIOPS_INLINE Int Row(int corner) const { return along_[kY].offset[corner / 2]; }
  TF_ROIOPS_INLINE Int Column(int corner) const { return along_[kX].offset[corner % 2]; }

  TF_ROIOPS_INLINE Real Weight(int corner) const {
    return mask_ * along_[kY].weight[corner / 2] * along_[kX].weight[corner % 2];
  }

  // For each corner, `dots` holds the dot product of its pixel with the sample's gradient.
  TF_ROIOPS_INLINE Real OffsetGradient(int axis, const Real* dots) const {
    return mask_ * (axis == kY ? Blend(along_[kY].slope, along_[kX].weight, dots)
                               : Blend(along_[kY].weight, along_[kX].slope, dots));
  }
  TF_ROIOPS_INLINE Real MaskGradient(const Real* dots) const {
    return Blend(along_[kY].weight, along_[kX].weight, dots);
  }

 private:
  static TF_ROIOPS_INLINE Real Blend(const Real* rows, const Real* columns, const Real* dots) {
    return rows[0] * (columns[0] * dots[0] + columns[1] * dots[1]) +
           rows[1] * (columns[0] * dots[2] + columns[1] * dots[3]);
  }

  AxisTaps<Lanes, 2> along_[2];
  Real mask_;
};

// A single sample, as a thread of a GPU takes it.
template <class P>
struct ConvSample : TapSample<OneLane<P>> {
  using TapSample<OneLane<P>>::TapSample;

  TF_ROIOPS_INLINE bool OnMap(int corner) const {
    return (this->Row(corner) | this->Column(corner)) >= 0;
  }
  TF_ROIOPS_INLINE int64_t Pixel(int corner, int width) const {
    return int64_t{this->Row(corner)} * width + this->Column(corner);
  }
  // Either tensor may be null.
  TF_ROIOPS_INLINE void WriteGradients(const P* dots, int64_t index, P* offsets, P* mask) const {
    if (offsets) {
      offsets[2 * index] = this->OffsetGradient(kY, dots);
      offsets[2 * index + 1] = this->OffsetGradient(kX, dots);
    }
    if (mask) mask[index] = this->MaskGradient(dots);
  }
};

// (p, q) is the tap's place in the kernel.
template <class P>
TF_ROIOPS_INLINE ConvSample<P> SampleAt(const ConvProblem& problem, const Location& location,
                                        int offset_group, int p, int q) {
  const int64_t index =
      problem.SampleIndex(location.index, offset_group, p * problem.kernel[kX] + q);
  const int unmoved[] = {
      location.row * problem.strides[kY] - problem.pads[kY][0] + p * problem.dilations[kY],
      location.column * problem.strides[kX] - problem.pads[kX][0] + q * problem.dilations[kX]};
  return {problem.border, problem.size, unmoved, static_cast<const P*>(problem.offsets) + 2 * index,
          problem.mask ? static_cast<const P*>(problem.mask)[index] : 1};
}

}  // namespace tf_roiops::convolution
