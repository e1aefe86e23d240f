// Bins whose channels are not adjacent in the map, as in position-sensitive pooling that has not
// repacked it. Each lane is loaded separately. It is part of average.cc.
#pragma once

#include "cc/boxes/cpu/simd/bin_sums.h"

namespace tf_roiops::boxes::cpu {
namespace {

// Sums one vector of a bin's channels. Lanes from `count` on repeat the last channel.
template <class T, class P = PrecisionOf<T>>
TF_ROIOPS_INLINE Vector<T> SumStrided(const BinRow<P>& row, int bin, const T* pixels,
                                      int64_t channel_stride, int count) {
  Vector<T> sum{};
  ForEachTap(row, bin, [&](int64_t offset, P weight) TF_ROIOPS_LAMBDA {
    const auto channel = [&](int lane) TF_ROIOPS_LAMBDA {
      return pixels[offset + Min(lane, count - 1) * channel_stride];
    };
    Vector<T> values;
    if constexpr (sizeof(T) != 2) {
      TF_ROIOPS_UNROLL
      for (int lane = 0; lane < kLanes<T>; ++lane) values[lane] = channel(lane);
    } else {
      HalfWords halves;
      TF_ROIOPS_UNROLL
      for (int lane = 0; lane < kLanes<T>; ++lane) halves[lane] = channel(lane).bits;
      values = Load(reinterpret_cast<const T*>(&halves));
    }
    sum = MulAdd(Broadcast(weight), values, sum);
  });
  return sum;
}

template <class T, class P = PrecisionOf<T>>
void GatherStrided(const BinRow<P>& row, Source map, int64_t channel_stride, int channels,
                   void* out, int64_t bin_stride) {
  for (int first = 0; first < channels; first += kLanes<T>) {
    const T* pixels = static_cast<const T*>(map.data) + first * channel_stride;
    for (int bin = 0; bin < row.bins; ++bin) {
      Vector<T> total{};
      if (HasLongBins(row)) {
        SumInParts<T, 1>(row, bin, &total,
                         [&](const BinRow<P>& part, Vector<T>* sum) TF_ROIOPS_LAMBDA {
                           *sum = SumStrided(part, 0, pixels, channel_stride, channels - first);
                         });
      } else {
        total = SumStrided(row, bin, pixels, channel_stride, channels - first);
      }
      StoreFirst(static_cast<OutputOf<T>*>(out) + bin * bin_stride + first, total,
                 channels - first);
    }
  }
}

}  // namespace
}  // namespace tf_roiops::boxes::cpu
