// The overlap of two rotated boxes and its derivatives, for one pair or a vector of them.
//
// No polygon is built. Clamping one box's outline into the other gives a closed path around their
// intersection, and the area inside that path is continuous in every corner. So edges that touch or
// coincide need no decision, and rounding moves the result only as far as it moves the corners.
#pragma once

#include "cc/core/one_lane.h"
#include "cc/overlap/core/box.h"

namespace tf_roiops::overlap {

// A box as seen from the frame: another box, upright at the origin.
template <class Real>
struct Pose {
  Real x, y, cosine, sine, half_width, half_height;
  Real frame_x, frame_y;

  TF_ROIOPS_INLINE Real area() const { return 4 * half_width * half_height; }
  TF_ROIOPS_INLINE Real frame_area() const { return 4 * frame_x * frame_y; }
};

template <class P>
TF_ROIOPS_INLINE Pose<P> PoseIn(const Box<P>& frame, const Box<P>& box) {
  const double x = double{box.x} - frame.x, y = double{box.y} - frame.y;
  const double sine = box.sine * frame.cosine - box.cosine * frame.sine;
  double cosine = box.cosine * frame.cosine + box.sine * frame.sine;
  // Parallel boxes need a cosine of exactly 1 or -1. In float32, rounding gives that by itself.
  if (sizeof(P) == 8 && sine == 0) cosine = cosine < 0 ? -1 : 1;
  return {P(x * frame.cosine + y * frame.sine),
          P(y * frame.cosine - x * frame.sine),
          P(cosine),
          P(sine),
          box.half_width,
          box.half_height,
          frame.half_width,
          frame.half_height};
}

// Derivatives with respect to a box's centre along its own axes, its sides, and its angle in
// radians.
enum Slope { kAlong, kAcross, kWidth, kHeight, kAngle };

// Turns those into the gradient of the box's row.
template <class P, class Sum>
TF_ROIOPS_INLINE void WriteGradient(const Box<P>& box, Angles angles, const Sum* slopes, P* row) {
  // A NaN box whose pairs are all masked out has slopes of 0.
  const double cosine = box.is_nan() ? 1 : box.cosine, sine = box.is_nan() ? 0 : box.sine;
  row[0] = slopes[kAlong] * cosine - slopes[kAcross] * sine;
  row[1] = slopes[kAlong] * sine + slopes[kAcross] * cosine;
  row[2] = slopes[kWidth];
  row[3] = slopes[kHeight];
  row[4] = slopes[kAngle] * angles.unit();
}

template <class Lanes>
class Pair {
  using Real = typename Lanes::Real;

 public:
  // The first box is the frame.
  TF_ROIOPS_INLINE Pair(const Pose<Real>& second, bool over_first) : over_first_(over_first) {
    const Real zero = Lanes::All(0), first_area = second.frame_area();
    const Real shared = Lanes::Clamped(Intersection(second), zero, Min(first_area, second.area()));
    whole_ = over_first
                 ? first_area
                 : Max(first_area, second.area()) + (Min(first_area, second.area()) - shared);
    whole_ = whole_ > 0 ? whole_ : Lanes::All(1);
    // The test gives boxes that are apart exactly 0, where the sum might leave a remainder.
    ratio_ = (Gap(second) < 0 ? shared / whole_ : zero) + (second.x - second.x);
  }

  // NaN if either box is.
  TF_ROIOPS_INLINE Real ratio() const { return ratio_; }

  // The ratio's derivatives with respect to either box. `own` is that box, seen with the other as
  // the frame.
  TF_ROIOPS_INLINE void Slopes(const Pose<Real>& own, bool own_is_first, Real* slopes) const {
    // The intersection changes only where the box's edges lie in the frame.
    const EdgePart right = Inside(own, own.cosine, own.sine, own.half_width, own.half_height),
                   left = Inside(own, -own.cosine, -own.sine, own.half_width, own.half_height),
                   lower = Inside(own, -own.sine, own.cosine, own.half_height, own.half_width),
                   upper = Inside(own, own.sine, -own.cosine, own.half_height, own.half_width);
    const Real zero = Lanes::All(0);
    const Real by_shared = over_first_ ? Lanes::All(1) : 1 + ratio_;
    const Real by_area = over_first_ && !own_is_first ? zero : ratio_;
    slopes[kAlong] = by_shared * (right.length - left.length);
    slopes[kAcross] = by_shared * (lower.length - upper.length);
    slopes[kWidth] = by_shared * (right.length + left.length) / 2 - by_area * 2 * own.half_height;
    slopes[kHeight] = by_shared * (lower.length + upper.length) / 2 - by_area * 2 * own.half_width;
    slopes[kAngle] = -by_shared * ((right.moment + left.moment) + (lower.moment + upper.moment));
    // A NaN box spoils its own gradient, and not its partner's.
    const Real nan_if_bad = own.half_width - own.half_width, scale = 1 / whole_;
    TF_ROIOPS_UNROLL
    for (int i = 0; i < kBoxWidth; ++i) slopes[i] = ratio_ > 0 ? slopes[i] * scale : nan_if_bad;
  }

 private:
  struct Point {
    Real x, y;
  };
  struct EdgePart {
    Real length, moment;
  };

  static TF_ROIOPS_INLINE Real Within(Real value, Real reach) {
    return Lanes::Clamped(value, -reach, reach);
  }

  // The widest gap between the boxes along any of their four axes.
  static TF_ROIOPS_INLINE Real Gap(const Pose<Real>& pose) {
    const Real cosine = Magnitude(pose.cosine), sine = Magnitude(pose.sine);
    const Real along = pose.x * pose.cosine + pose.y * pose.sine;
    const Real across = pose.y * pose.cosine - pose.x * pose.sine;
    return Max(
        Max(Magnitude(pose.x) - (pose.frame_x + pose.half_width * cosine + pose.half_height * sine),
            Magnitude(pose.y) -
                (pose.frame_y + pose.half_width * sine + pose.half_height * cosine)),
        Max(Magnitude(along) - (pose.half_width + pose.frame_x * cosine + pose.frame_y * sine),
            Magnitude(across) - (pose.half_height + pose.frame_x * sine + pose.frame_y * cosine)));
  }

  static TF_ROIOPS_INLINE Real Intersection(const Pose<Real>& pose) {
    const Point along{pose.half_width * pose.cosine, pose.half_width * pose.sine};
    const Point across{-pose.half_height * pose.sine, pose.half_height * pose.cosine};
    const Point sum{along.x + across.x, along.y + across.y};
    const Point difference{along.x - across.x, along.y - across.y};
    const Point a{pose.x + difference.x, pose.y + difference.y}, b{pose.x + sum.x, pose.y + sum.y},
        c{pose.x - difference.x, pose.y - difference.y}, d{pose.x - sum.x, pose.y - sum.y};
    return (Swept(pose, a, b) + Swept(pose, c, d)) + (Swept(pose, b, c) + Swept(pose, d, a));
  }

  // The integral of x dy along an edge, once both are clamped to the frame.
  static TF_ROIOPS_INLINE Real Swept(const Pose<Real>& pose, Point from, Point to) {
    const Real zero = Lanes::All(0), one = Lanes::All(1);
    const Real y0 = Within(from.y, pose.frame_y), y1 = Within(to.y, pose.frame_y);
    const Real run = to.x - from.x, rise = to.y - from.y;
    const Real x0 = from.x + run * Lanes::Clamped((y0 - from.y) / rise, zero, one);
    const Real x1 = to.x - run * Lanes::Clamped((to.y - y1) / rise, zero, one);
    const Real clamped0 = Within(x0, pose.frame_x), clamped1 = Within(x1, pose.frame_x);
    const Real share_inside = x0 == x1 ? zero : (clamped1 - clamped0) / (x1 - x0);
    return (y1 - y0) *
           ((clamped0 + clamped1) + share_inside * ((x0 - clamped0) + (x1 - clamped1))) / 2;
  }

  // The part in the frame of the edge that has this outward normal.
  static TF_ROIOPS_INLINE EdgePart Inside(const Pose<Real>& pose, Real normal_x, Real normal_y,
                                          Real distance, Real half_length) {
    Real begin = -half_length, end = half_length;
    const Real weight = Cut(pose.x + distance * normal_x, -normal_y, pose.frame_x, begin, end) *
                        Cut(pose.y + distance * normal_y, normal_x, pose.frame_y, begin, end);
    const Real length = weight * (end - begin);
    return {length, length * (end + begin) / 2};
  }

  // Keeps the part of a line that is within `reach` of 0, and returns its weight. An edge that lies
  // on the frame's counts half, which gives identical boxes no gradient.
  static TF_ROIOPS_INLINE Real Cut(Real start, Real step, Real reach, Real& begin, Real& end) {
    const Real one = Lanes::All(1), half = Lanes::All(0.5), zero = Lanes::All(0);
    const Real ahead = step < 0 ? -reach : reach;
    const Real entry = Lanes::Clamped((-ahead - start) / step, begin, end);
    const Real exit = Lanes::Clamped((ahead - start) / step, begin, end);
    begin = step == 0 ? begin : entry;
    end = step == 0 ? end : exit;
    const Real distance = Magnitude(start);
    return step == 0 ? (distance < reach ? one : distance == reach ? half : zero) : one;
  }

  bool over_first_;
  Real whole_, ratio_;
};

template <class P>
TF_ROIOPS_INLINE P IouOf(const Box<P>& first, const Box<P>& second) {
  return Pair<OneLane<P>>(PoseIn(first, second), false).ratio();
}

}  // namespace tf_roiops::overlap
