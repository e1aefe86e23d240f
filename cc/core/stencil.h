// The pixels that a sample reads, their weights, and those weights' slopes. It has no branch on
// data, so `Lanes` may be one sample or a vector of them.
#pragma once

#include "cc/core/scalar.h"

namespace tf_roiops {

// kDiscrete rounds down, where kNearest rounds halves to even.
enum class Interpolation { kLinear, kNearest, kCubic, kDiscrete };
// kHoldLast reads zeros outside [0, size), and the last pixel from size - 1 to size.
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

// A coordinate g lies at (g + shift) * scale + origin, on an axis of `size` pixels `stride` apart.
template <class Real, class Int>
struct AxisFrame {
  Real shift, scale, origin, size;
  Int stride;

  TF_ROIOPS_INLINE Real Position(Real coordinate) const {
    return (coordinate + shift) * scale + origin;
  }
};

// Along one axis. A pixel that is off the map has a negative offset.
template <class Lanes, int kTaps>
class AxisTaps {
 public:
  using Real = typename Lanes::Real;
  using Int = typename Lanes::Int;
  using P = typename Lanes::Scalar;

  Int offset[kTaps];
  // NaN if the coordinate is not finite. Slopes are by the coordinate.
  Real weight[kTaps], slope[kTaps];

  // Negative unless the position lies so far inside the map that no border rule has a say.
  static TF_ROIOPS_INLINE Real Clearance(Real position, Real size) {
    constexpr P kMargin = kTaps == 4 ? 1.001 : 0.001;
    const Real half = (size - 1) / 2, distance = position - half;
    return (half * P(0.999999) - kMargin) - Max(distance, -distance);
  }

  // Gives what Locate gives where there is clearance, but sets only the first offset.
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
    Real gain = frame.scale + nan_if_bad;
    if (kTaps < 4) position = Bordered(rule, position, frame.size, gain);
    const bool round = kTaps < 4 && rule.interpolation == Interpolation::kNearest;
    const Real low = round ? Lanes::RoundToEven(position) : Lanes::Floor(position);
    Weigh(rule, position - low + nan_if_bad, gain, nan_if_bad);
    const Int size = Lanes::ToInt(frame.size), none = Int{} - 1;
    Int first{};
    TF_ROIOPS_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      // Each of four taps is brought onto the map by itself. Two are neighbours.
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
  // Multiplies `gain` by the slope of the move.
  static TF_ROIOPS_INLINE Real Bordered(Rule rule, Real position, Real size, Real& gain) {
    if (rule.border == Border::kZeros) return position;
    if (rule.border == Border::kHoldLast) {
      const Real last = size - 1, off_map = Lanes::All(-2);
      gain = position < last ? gain : gain * 0;
      const Real held = position < last ? position : last;
      return position >= 0 ? (position < size ? held : off_map) : off_map;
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

// Two taps along each axis also serve a rule that reads one pixel.
template <class Lanes, int kAxisCount, int kTapCount>
struct Stencil {
  using Real = typename Lanes::Real;
  using Int = typename Lanes::Int;
  static constexpr int kAxes = kAxisCount, kTaps = kTapCount;
  static constexpr int kCorners = kTaps * kTaps * (kAxes == 3 ? kTaps : 1);

  AxisTaps<Lanes, kTaps> axis[kAxes];

  static TF_ROIOPS_INLINE int TapOf(int corner, int along) {
    return corner / (along == 0 ? 1 : along == 1 ? kTaps : kTaps * kTaps) % kTaps;
  }

  // -1 if it is off the map.
  TF_ROIOPS_INLINE Int Pixel(int corner, Int first_pixel) const {
    Int signs{};
    TF_ROIOPS_UNROLL
    for (int i = 0; i < kAxes; ++i) {
      first_pixel += axis[i].offset[TapOf(corner, i)];
      signs |= axis[i].offset[TapOf(corner, i)];
    }
    return first_pixel | signs >> 31;
  }

  // With an axis for `by`, the weight's derivative by that coordinate.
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
