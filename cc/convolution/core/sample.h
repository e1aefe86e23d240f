// Where one tap of a deformable convolution samples the map.
#pragma once

#include "cc/convolution/core/problem.h"
#include "cc/core/bilinear.h"

namespace tf_roiops::convolution {

enum class SampleState : int { kOutside, kInside, kNotFinite };

// Only a sample that is inside has its Lerps set. Their pixels are always on the map: a corner
// beyond it stands on its neighbour, with no weight and no slope.
template <class P>
struct ConvSample {
  SampleState state;
  Lerp<P> y, x;
  P mask;

  // The value of a sample that is not inside.
  TF_ROIOPS_INLINE P Fill() const {
    return state == SampleState::kOutside ? P(0) : P(__builtin_nanf(""));
  }
  // Corners are numbered in row-major order.
  TF_ROIOPS_INLINE int64_t Pixel(int corner, int width) const {
    return int64_t{y.pixel[corner / 2]} * width + x.pixel[corner % 2];
  }
  TF_ROIOPS_INLINE P Weight(int corner) const {
    return mask * y.weight[corner / 2] * x.weight[corner % 2];
  }
};

// An output position, in the terms that its taps need.
struct Site {
  int64_t index;
  int image, row, column;

  TF_ROIOPS_INLINE static Site At(const ConvProblem& problem, int64_t index) {
    const int64_t row = index / problem.out_size[kX];
    return {index, static_cast<int>(row / problem.out_size[kY]),
            static_cast<int>(row % problem.out_size[kY]),
            static_cast<int>(index % problem.out_size[kX])};
  }

  TF_ROIOPS_INLINE void Advance(const ConvProblem& problem) {
    ++index;
    if (++column < problem.out_size[kX]) return;
    column = 0;
    if (++row < problem.out_size[kY]) return;
    row = 0;
    ++image;
  }
};

// Says whether the position is inside.
template <class P>
TF_ROIOPS_INLINE bool LerpAtBorder(Border border, P position, int size, Lerp<P>& lerp) {
  const P lowest = border == Border::kZeroPad ? -1 : 0;
  if (!(position >= lowest && position < static_cast<P>(size)) || size == 0) return false;
  if (border == Border::kClampToEdge) {
    lerp = LerpClamped(position, size);
    return true;
  }
  const int low = FloorToInt(position);
  const P fraction = position - static_cast<P>(low);
  const P has_low = low >= 0, has_high = low + 1 < size;
  lerp = {{Max(low, 0), Min(low + 1, size - 1)},
          {(1 - fraction) * has_low, fraction * has_high},
          {-has_low, has_high}};
  return true;
}

// (p, q) is the tap's place in the kernel.
template <class P>
TF_ROIOPS_INLINE ConvSample<P> SampleAt(const ConvProblem& problem, const Site& site,
                                        int offset_group, int p, int q) {
  const int64_t index = problem.SampleIndex(site.index, offset_group, p * problem.kernel[kX] + q);
  const P* offset = static_cast<const P*>(problem.offsets) + 2 * index;
  const int y = site.row * problem.strides[kY] - problem.pads[kY][0] + p * problem.dilations[kY];
  const int x = site.column * problem.strides[kX] - problem.pads[kX][0] + q * problem.dilations[kX];
  ConvSample<P> sample{};
  sample.mask = problem.mask ? static_cast<const P*>(problem.mask)[index] : 1;
  if (LerpAtBorder(problem.border, static_cast<P>(y) + offset[0], problem.size[kY], sample.y) &&
      LerpAtBorder(problem.border, static_cast<P>(x) + offset[1], problem.size[kX], sample.x)) {
    sample.state = SampleState::kInside;
  } else if (!IsFinite(offset[0]) || !IsFinite(offset[1])) {
    sample.state = SampleState::kNotFinite;
  }
  return sample;
}

// Writes the gradients of sample `index`; either tensor may be null. `dots` holds, for each corner,
// the sum over channels of the column's gradient times the corner's value.
template <class P>
TF_ROIOPS_INLINE void WriteSampleGradients(const ConvSample<P>& sample, const P* dots,
                                           int64_t index, P* offsets, P* mask) {
  const auto blend = [&](const P* rows, const P* columns, P factor) {
    if (sample.state != SampleState::kInside) return sample.Fill();
    return factor * (rows[0] * (columns[0] * dots[0] + columns[1] * dots[1]) +
                     rows[1] * (columns[0] * dots[2] + columns[1] * dots[3]));
  };
  if (offsets) {
    offsets[2 * index] = blend(sample.y.slope, sample.x.weight, sample.mask);
    offsets[2 * index + 1] = blend(sample.y.weight, sample.x.slope, sample.mask);
  }
  if (mask) mask[index] = blend(sample.y.weight, sample.x.weight, 1);
}

}  // namespace tf_roiops::convolution
