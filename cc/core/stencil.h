// The stencil of a sample: the pixels that it reads, their weights, and the weights' slopes, which
// are their derivatives with respect to the sample's coordinates. Sampling, deformable convolution
// and mask pasting all use it, on the CPU and on GPUs.
//
// Each axis is worked out alone. A bilinear sample at pixel position 1.25 has two taps: pixel 1
// with weight 0.75, and pixel 2 with weight 0.25. If one unit of the coordinate is 2 pixels, their
// slopes are -2 and 2. A corner takes one tap from each axis, and multiplies their weights.
//
// Nothing here branches on data, so `Lanes` may be one sample (one_lane.h) or a vector of samples
// (cpu/simd/lanes.h).
#pragma once

#include "cc/core/scalar.h"

namespace tf_roiops {

// kNearest and kDiscrete read one pixel. kNearest rounds halves to even, and kDiscrete rounds down.
enum class Interpolation { kLinear, kNearest, kCubic, kDiscrete };
// What a position beyond the map's edge reads. kHoldLast is MXNet's rule for deformable
// convolution: zeros outside [0, size), and the last pixel from size - 1 to size.
enum class Border { kZeros, kClamp, kReflect, kHoldLast };

// How a position in pixels reads the map.
struct Rule {
  Interpolation interpolation;
  Border border;
  bool align_corners;

  TF_ROIOPS_INLINE bool reads_one_pixel() const {
    return interpolation == Interpolation::kNearest || interpolation == Interpolation::kDiscrete;
  }
};

// Turns an op's coordinate g into a position in pixels: (g + shift) * scale + origin. The axis has
// `size` pixels, and the pixel's number in the image grows by `stride` from one to the next.
template <class Real, class Int>
struct AxisFrame {
  Real shift, scale, origin, size;
  Int stride;

  TF_ROIOPS_INLINE Real Position(Real coordinate) const {
    return (coordinate + shift) * scale + origin;
  }
};

// A sample's taps along one axis: 1 for the nearest pixel, 2 for linear and 4 for cubic weights.
template <class Lanes, int kTaps>
class AxisTaps {
 public:
  using Real = typename Lanes::Real;
  using Int = typename Lanes::Int;
  using P = typename Lanes::Scalar;

  // The tap's pixel times the stride, or -1 if that pixel is off the map.
  Int offset[kTaps];
  // The weights are NaN if the coordinate is not finite. The slopes are derivatives with respect to
  // the coordinate, so they include the frame's scale.
  Real weight[kTaps], slope[kTaps];

  // Positive if all taps lie so far inside the map that the border rule cannot affect them.
  static TF_ROIOPS_INLINE Real Clearance(Real position, Real size) {
    constexpr P kMargin = kTaps == 4 ? 1.001 : 0.001;
    const Real half = (size - 1) / 2, distance = position - half;
    return (half * P(0.999999) - kMargin) - Max(distance, -distance);
  }

  // A faster Locate for positions whose Clearance is positive. It sets only the first offset.
  TF_ROIOPS_INLINE void LocateInside(Rule rule, const AxisFrame<Real, Int>& frame, Real position) {
    const bool round = kTaps < 4 && rule.interpolation == Interpolation::kNearest;
    const Real low = round ? Lanes::RoundToEven(position) : Lanes::Floor(position);
    Weigh(rule, position - low, frame.scale, Real{});
    offset[0] = (Lanes::ToInt(low) - (kTaps == 4)) * frame.stride;
  }

  TF_ROIOPS_INLINE void Locate(Rule rule, const AxisFrame<Real, Int>& frame, Real coordinate) {
    // 0 for a finite coordinate and NaN otherwise, so adding it spoils just this sample.
    const Real nan_if_bad = (coordinate - coordinate) * frame.scale, far = Lanes::All(0x1p60);
    Real position = Lanes::Clamped(frame.Position(coordinate), -far, far);
    // The derivative of the position with respect to the coordinate.
    Real gain = frame.scale + nan_if_bad;
    if (kTaps < 4) position = Bordered(rule, position, frame.size, gain);
    const bool round = kTaps < 4 && rule.interpolation == Interpolation::kNearest;
    const Real low = round ? Lanes::RoundToEven(position) : Lanes::Floor(position);
    Weigh(rule, position - low + nan_if_bad, gain, nan_if_bad);
    const Int size = Lanes::ToInt(frame.size), none = Int{} - 1;
    Int first{};
    TF_ROIOPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      // Cubic sampling applies the border rule to each tap. Linear sampling has applied it to the
      // position already, so its two taps are simply neighbours.
      const Real pixel = kTaps == 4 ? Bordered(rule, low + P(tap - 1), frame.size, gain) : low;
      if (kTaps == 4 || !tap)
        first = Lanes::ToInt(Lanes::Clamped(pixel + nan_if_bad, Lanes::All(-2), frame.size));
      const int step = kTaps == 4 ? 0 : tap;
      const Int place = first * frame.stride + step * frame.stride;
      offset[tap] = first >= -step ? (first + step < size ? place : none) : none;
      if (kTaps == 2 && tap && rule.reads_one_pixel()) offset[tap] = Int{} - 1;
    }
  }

 private:
  // Applies the border rule to a position, and multiplies `gain` by the rule's derivative: 0 where
  // it clamps the position, and -1 where it mirrors it.
  static TF_ROIOPS_INLINE Real Bordered(Rule rule, Real position, Real size, Real& gain) {
    if (rule.border == Border::kZeros) return position;
    if (rule.border == Border::kHoldLast) {
      const Real last = size - 1, off_map = Lanes::All(-2);
      gain = position < last ? gain : gain * 0;
      const Real clamped = position < last ? position : last;
      return position >= 0 ? (position < size ? clamped : off_map) : off_map;
    }
    if (rule.border == Border::kReflect) {
      const P mirror = rule.align_corners ? 0 : -0.5;
      const Real length = Lanes::Clamped(size - P(rule.align_corners), Lanes::All(1), size + 1);
      const Real distance = position < mirror ? mirror - position : position - mirror;
      const Real folds = Lanes::Floor(distance / length), rest = distance - folds * length;
      const Real odd = folds - 2 * Lanes::Floor(folds / 2);
      gain *= position < mirror ? 2 * odd - 1 : 1 - 2 * odd;
      position = (odd == 0 ? rest : length - rest) + mirror;
    }
    const Real last = size - 1, still = gain * 0;
    gain = position > 0 ? (position < last ? gain : still) : still;
    return Lanes::Clamped(position, Real{}, last);
  }

  // Sets the weights and slopes for a position that lies a fraction `t` past a pixel.
  TF_ROIOPS_INLINE void Weigh(Rule rule, Real t, Real gain, Real nan_if_bad) {
    if constexpr (kTaps == 1) {
      weight[0] = 1 + nan_if_bad;
      slope[0] = Real{};
    } else if constexpr (kTaps == 2) {
      if (rule.reads_one_pixel()) t = nan_if_bad;
      weight[0] = 1 - t;
      weight[1] = t;
      slope[0] = -gain;
      slope[1] = gain;
    } else {
      // Keys' kernel with a = -0.75, for the near and the far pixel on each side.
      TF_ROIOPS_UNROLL
      for (int side = 0; side < 2; ++side) {
        const Real d = side ? 1 - t : t, sign = side ? -gain : gain;
        weight[1 + side] = (P(1.25) * d - P(2.25)) * d * d + 1;
        slope[1 + side] = (P(3.75) * d - P(4.5)) * d * sign;
        weight[3 * side] = P(-0.75) * d * (1 - d) * (1 - d);
        slope[3 * side] = P(-0.75) * (1 - d) * (1 - 3 * d) * sign;
      }
    }
  }
};

// A sample's taps along all axes. Corners are numbered with axis 0 changing fastest. A stencil of
// two taps can also serve a rule that reads one pixel: its second tap then counts as off the map.
template <class Lanes, int kAxisCount, int kTapCount>
struct Stencil {
  using Real = typename Lanes::Real;
  using Int = typename Lanes::Int;
  static constexpr int kAxes = kAxisCount, kTaps = kTapCount;
  static constexpr int kCorners = kTaps * kTaps * (kAxes == 3 ? kTaps : 1);

  AxisTaps<Lanes, kTaps> axis[kAxes];

  // Which tap along an axis a corner uses.
  static TF_ROIOPS_INLINE int TapOf(int corner, int along) {
    return corner / (along == 0 ? 1 : along == 1 ? kTaps : kTaps * kTaps) % kTaps;
  }

  // The number of a corner's pixel, counted from `first_pixel`, or -1 if it is off the map.
  TF_ROIOPS_INLINE Int Pixel(int corner, Int first_pixel) const {
    Int signs{};
    TF_ROIOPS_UNROLL
    for (int i = 0; i < kAxes; ++i) {
      first_pixel += axis[i].offset[TapOf(corner, i)];
      signs |= axis[i].offset[TapOf(corner, i)];
    }
    return first_pixel | signs >> 31;
  }

  // A corner's weight or, if `by` names an axis, its derivative with respect to that coordinate.
  TF_ROIOPS_INLINE Real Weight(int corner, int by = -1) const {
    Real product = Lanes::All(1);
    TF_ROIOPS_UNROLL
    for (int i = 0; i < kAxes; ++i) {
      product *= i == by ? axis[i].slope[TapOf(corner, i)] : axis[i].weight[TapOf(corner, i)];
    }
    return product;
  }
};

}  // namespace tf_roiops
