// Walks the pixels of a bin, once each however many of its samples touch them.
#pragma once

#include "cc/boxes/core/comb.h"
#include "cc/core/bilinear.h"
#include "cc/cuda/launch.h"

namespace tf_roiops::boxes::cuda {

// What a comb gives one pixel, and with kSlopes the derivative of that by the comb's position.
template <class P>
struct Tap {
  int pixel;
  P weight, slope;
};

// Calls visit(Tap) in the order of the pixels. One whose weight is 0 may be left out.
template <bool kSlopes, class P, class Visit>
TF_ROIOPS_DEVICE void ForEachTap(const Comb<P>& comb, int size, Visit visit) {
  int left = comb.inside.size();
  if (left <= 0) return;
  const auto next = [&] {
    const int sample = comb.length < 0 ? comb.inside.begin + left - 1 : comb.inside.end - left;
    return LerpClamped(comb.Position(sample), size);
  };
  Lerp<P> lerp = next();
  Tap<P> following{lerp.pixel[0], 0, 0};
  while (true) {
    Tap<P> tap = following;
    following = {tap.pixel + 1, 0, 0};
    while (left && lerp.pixel[0] == tap.pixel) {
      tap.weight += lerp.weight[0];
      following.weight += lerp.weight[1];
      if constexpr (kSlopes) {
        tap.slope += lerp.slope[0];
        following.slope += lerp.slope[1];
      }
      if (--left) lerp = next();
    }
    visit(Tap<P>{tap.pixel, tap.weight * comb.weight, tap.slope * comb.weight});
    if (following.weight != 0 || following.slope != 0) continue;
    if (!left) return;
    following.pixel = lerp.pixel[0];
  }
}

// The pixels of a comb that has a sample on each.
template <class P>
TF_ROIOPS_DEVICE Span WholePixels(const Comb<P>& comb) {
  return {static_cast<int>(comb.origin), static_cast<int>(comb.origin) + comb.count};
}

template <class P>
TF_ROIOPS_DEVICE P WeightOn(const Lerp<P>& lerp, int pixel) {
  return (lerp.pixel[0] == pixel ? lerp.weight[0] : 0) +
         (lerp.pixel[1] == pixel ? lerp.weight[1] : 0);
}

}  // namespace tf_roiops::boxes::cuda
